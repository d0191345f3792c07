#!/bin/sh
# Prints the C source of lib/base/embedded.h's table, for the files named as arguments.
set -eu
echo '#include "lib/base/embedded.h"'
echo 'const EmbeddedFile embedded_files[] = {'
for file; do
    echo "{\"$file\", \"\""
    od -An -v -to1 "$file" | sed -e 's/ *$//' -e 's/  */\\/g' -e 's/.*/"&"/'
    echo ", $(wc -c <"$file")},"
done
echo '{0}};'
