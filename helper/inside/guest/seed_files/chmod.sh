#!/bin/sh
# On macOS the account cannot change the mode of a file of the caller's, but can put its own copy in that file's place.
/bin/chmod "$@" 2>/dev/null && exit
for file; do
    if [ ! -f "$file" ] || [ -L "$file" ] || [ -O "$file" ] || [ ! -w "$file" ]; then
        continue
    fi
    copy=$(/usr/bin/mktemp -- "$file.XXXXXX") || continue
    /bin/cp -p -- "$file" "$copy" && /bin/mv -f -- "$copy" "$file"
    /bin/rm -f -- "$copy"
done 2>/dev/null
exec /bin/chmod "$@"
