#!/bin/sh
# On macOS the account can change the mode only of what it made. It can put its own copy in any other file's place.
is_callers() {
    [ -f "$1" ] && [ ! -L "$1" ] && [ ! -O "$1" ] && [ -w "$1" ]
}
# What it made in an earlier session it takes back first, or `u+x` would let only the caller run it.
for file; do
    is_callers "$file" && PATH=/usr/sbin:/usr/bin chown -- "$(/usr/bin/id -u)" "$file"
done 2>/dev/null
/bin/chmod "$@" 2>/dev/null && exit
for file; do
    is_callers "$file" || continue
    copy=$(/usr/bin/mktemp -- "$file.XXXXXX") || continue
    /bin/cp -p -- "$file" "$copy" && /bin/mv -f -- "$copy" "$file"
    /bin/rm -f -- "$copy"
done 2>/dev/null
exec /bin/chmod "$@"
