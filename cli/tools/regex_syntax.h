// The list of what a schema's pattern may hold. A pattern never reaches PCRE2 as it stands: only what is listed is
// passed on, so it cannot use a verb such as (*UTF), an option, a back reference or a lookaround.
#pragma once

#include "lib/base/buffer.h"

enum { REGEX_MAX_BYTES = 512, REGEX_MAX_REPEATS = 255 };

// Appends the pattern to `source`, spelt out where PCRE2 would read it otherwise than POSIX does. It has a callout at
// its start and after each repeat, so that a match cannot run for long without one.
bool regex_syntax_read(const char *pattern, Buffer *source, Error *error);
