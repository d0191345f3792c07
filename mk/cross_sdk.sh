#!/bin/sh
# Usage: cross_sdk.sh FOLDER
# zig brings libSystem's headers and symbols. For the other libraries this takes the host's headers, and writes a text
# stub that lists the symbols of the host's copy.
set -eu
sdk=$1
machine=$(cc -print-multiarch)
rm -rf "$sdk"
mkdir -p "$sdk/include" "$sdk/lib"

for header in jansson.h jansson_config.h sodium.h sodium pcre2.h yaml.h expat.h expat_external.h libssh curl cmocka.h; do
    for folder in /usr/include "/usr/include/$machine"; do
        [ ! -e "$folder/$header" ] || ln -s "$folder/$header" "$sdk/include/$header"
    done
done

# Debian keeps OpenSSL's headers in two folders.
mkdir "$sdk/include/openssl"
ln -s /usr/include/openssl/* "/usr/include/$machine"/openssl/* "$sdk/include/openssl"

# stub NAME INSTALLED_PATH SYMBOLS
stub() {
    cat >"$sdk/lib/lib$1.tbd" <<END
--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos, x86_64-macos ]
install-name: '$2'
exports:
  - targets: [ arm64-macos, x86_64-macos ]
    symbols: [ $3 ]
...
END
}

for name in jansson sodium pcre2-8 yaml expat ssh curl ssl crypto cmocka; do
    library=$(cc -print-file-name="lib$name.so")
    [ -e "$library" ] || continue
    symbols=$(nm -D --defined-only "$library" | awk '$2 != "A" { sub(/@.*/, "", $3); print "_" $3 }' | sort -u | paste -sd,)
    stub "$name" "/usr/local/lib/lib$name.dylib" "$symbols"
done
stub iconv /usr/lib/libiconv.2.dylib _iconv,_iconv_close,_iconv_open
