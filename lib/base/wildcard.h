// Patterns as fnmatch takes them. `flags` are its own.
#pragma once

#include <fnmatch.h>

#include "lib/base/buffer.h"

bool wildcard_any_matches(const char *const *patterns, size_t count, const char *text, int flags);
// Appends a pattern that matches just this text.
void wildcard_append_literal(Buffer *pattern, const char *text);
