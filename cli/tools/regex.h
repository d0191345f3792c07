// JSON Schema's regular expressions, as far as POSIX's extended ones can stand for them.
#pragma once

#include <regex.h>

#include "lib/base/error.h"

// If it succeeds, the caller calls regfree.
bool expression_compile(const char *pattern, regex_t *compiled, Error *error);
