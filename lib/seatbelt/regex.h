// Names and globs as regular expressions, in the part of the syntax that every dialect reads alike. They match bytes.
#pragma once

#include "lib/base/buffer.h"

// One more component of a path, whatever its name.
#define REGEX_ANY_NAME "/[^/]+"
// After a path: that path, or anything below it.
#define REGEX_OR_BELOW "(/|$)"

void regex_append_literal(Buffer *regex, const char *text);
// The same, in either case of each ASCII letter.
void regex_append_folded(Buffer *regex, const char *text);
// What fnmatch would match with one component of a pattern.
void regex_append_glob(Buffer *regex, const char *glob);
