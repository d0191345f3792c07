#!/bin/sh
# Usage: dependencies.sh build|test|ci|everyday|bench|vm|list
# Installs what is missing, with apt or Homebrew. Each of the first three includes the one before.
# `everyday` adds the tools of `make test-tools`, and `bench` what the peers need. `vm` is for booting a machine.
# `list` prints the Debian packages that the tests need.
set -eu

APT_BUILD="gcc make libc6-dev libsodium-dev libjansson-dev libpcre2-dev libyaml-dev libexpat1-dev libssh-dev libcurl4-openssl-dev libssl-dev ca-certificates"
APT_TEST="zsh fish libcmocka-dev python3 python3-pytest git acl iproute2 procps sudo mandoc bubblewrap chromium strace time xfsprogs"
APT_TEST="$APT_TEST curl wget openssl openssh-client openssh-server python3-pip tinyproxy-bin"
APT_TEST="$APT_TEST openssh-sftp-server rsync ansible-core sqlite3 less zstd git-lfs gnupg"
APT_TEST="$APT_TEST chromium-headless-shell default-jdk-headless maven python3-grpcio"
APT_NODE="nodejs npm"
command -v npm >/dev/null || APT_TEST="$APT_TEST $APT_NODE"
APT_EVERYDAY="mercurial subversion pre-commit postgresql python3-venv python3-dotenv"
APT_CI="clang libclang-rt-dev llvm clang-format clang-tidy shellcheck mypy debhelper lintian ruby"
BREW_BUILD="libsodium jansson pcre2 libyaml libssh openssl@3"
BREW_TEST="cmocka pytest"

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

with_apt() {
    missing=
    for package; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    echo "Installing:$missing"
    as_root apt-get update -qq
    # shellcheck disable=SC2086
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
}

with_brew() {
    for formula; do
        brew list --formula "$formula" >/dev/null 2>&1 || brew install "$formula"
    done
}

case ${1:-} in
build) apt=$APT_BUILD brew=$BREW_BUILD ;;
test) apt="$APT_BUILD $APT_TEST" brew="$BREW_BUILD $BREW_TEST" ;;
ci) apt="$APT_BUILD $APT_TEST $APT_EVERYDAY $APT_CI" brew="$BREW_BUILD $BREW_TEST" ;;
everyday) apt="$APT_BUILD $APT_TEST $APT_EVERYDAY" brew= ;;
bench) apt="$APT_BUILD $APT_TEST socat ripgrep nginx-light mitmproxy" brew= ;;
vm) apt="mmdebstrap qemu-system-x86 e2fsprogs" brew= ;;
list) echo "$APT_BUILD $APT_TEST $APT_NODE" && exit ;;
*) echo "usage: $0 build|test|ci|everyday|bench|vm|list" >&2 && exit 2 ;;
esac

# shellcheck disable=SC2086
if command -v apt-get >/dev/null; then
    with_apt $apt
elif command -v brew >/dev/null; then
    with_brew $brew
else
    echo "There is no apt or Homebrew here. If the build fails, install your system's equivalents of: $apt" >&2
fi
