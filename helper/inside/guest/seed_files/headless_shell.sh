#!/bin/sh
# Runs Chromium's headless shell behind the gateway. The full browser needs the window server, which is closed.

# The last one that exists: the newest of Playwright's, or else of Puppeteer's.
find_browser() {
    for file in ~/.cache/puppeteer/chrome-headless-shell/*/*/chrome-headless-shell \
        "${PLAYWRIGHT_BROWSERS_PATH:-$HOME/Library/Caches/ms-playwright}"/chromium_headless_shell-*/*/*headless[-_]shell; do
        [ ! -x "$file" ] || echo "$file"
    done | tail -n 1
}

browser=${SANDVAULT_BROWSER:-$(find_browser)}
if [ -z "$browser" ]; then
    echo "sandvault: Chromium's headless shell is not installed; run: npx playwright install --only-shell chromium" >&2
    exit 127
fi
# Seatbelt profiles do not nest, so its own sandbox is off. On macOS it ignores the proxy variables.
# shellcheck disable=SC2086
exec "$browser" --no-sandbox --disable-gpu --use-mock-keychain --proxy-server="$SANDVAULT_GATEWAY" \
    ${SANDVAULT_BROWSER_FLAGS-} "$@"
