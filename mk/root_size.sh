#!/bin/sh
# Usage: root_size.sh PLATFORM BUILD OBJECT...
# Counts the lines of code that run as root: helper/root, each file of lib/ that it links, and the headers of both.
# Blank lines, comments and includes are not counted. Fails above the size that the README promises.
set -eu
LIMIT=4000
platform=$1 build=$2
shift 2

symbols() {
    ${NM:-nm} -g -P "$1" | awk -v wanted="$2" '($2 == "U") == (wanted == "used") { print $1 }'
}

linked="$*"
library=$(find "$build/objects/lib" -name '*.o')
while :; do
    used=$(for object in $linked; do symbols "$object" used; done)
    before=$linked
    for object in $library; do
        case " $linked " in *" $object "*) continue ;; esac
        if symbols "$object" defined | grep -qxF "$used"; then linked="$linked $object"; fi
    done
    [ "$linked" != "$before" ] || break
done

files=$(for object in $linked; do tr ' :' '\n' <"${object%.o}.d"; done | grep -E '^(\./)?(helper|lib)/.*\.[ch]$' | sort -u)
# shellcheck disable=SC2086
lines=$(cat $files | grep -cvE '^\s*(//.*|#include.*)?$')
echo "sandvault-helper for $platform: $lines lines of code in $(echo "$files" | wc -l) files; the limit is $LIMIT"
[ "$lines" -le $LIMIT ]
