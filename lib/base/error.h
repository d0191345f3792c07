// Failures that carry their context. A function that can fail returns false (or -1, or NULL) and fills an Error.
// Only a program's top level prints one.
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef struct {
    int code; // an errno value, or 0
    char message[1024];
} Error;

// Each returns false, so that `return error_set(...)` ends a step.
PRINTF_LIKE(2) bool error_set(Error *error, const char *format, ...);
// Appends ": " and the text of errno.
PRINTF_LIKE(2) bool error_errno(Error *error, const char *format, ...);
// Puts context and ": " before the message that `error` already holds.
PRINTF_LIKE(2) bool error_wrap(Error *error, const char *format, ...);
