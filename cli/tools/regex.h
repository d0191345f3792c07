// The `pattern` of a schema, matched by PCRE2. docs/tools.md has the syntax.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "lib/base/error.h"

// One limit for any number of matches, so that many values cost no more than one. Start one with regex_limit_new.
typedef struct {
    int64_t deadline_ns; // on the clock of this process's processor time
    unsigned steps;
} RegexLimit;

typedef enum {
    REGEX_MATCH,
    REGEX_NO_MATCH,
    REGEX_OVER_LIMIT, // there is no answer, so the text must be refused
} RegexResult;

RegexLimit regex_limit_new(uint64_t processor_ms);
bool regex_check(const char *pattern, Error *error);
// Looks for the pattern anywhere in the text, byte by byte. Text with a NUL in it never matches, and neither does a
// pattern that fails regex_check.
RegexResult regex_search(const char *pattern, const char *text, size_t size, RegexLimit *limit);
