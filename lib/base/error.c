#include "lib/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 4, 0))) static void compose(Error *error, int code, const char *cause, const char *format,
                                                          va_list arguments) {
    // Built apart from `error`, whose old message may be one of the arguments.
    Error next = {.code = code};
    int length = vsnprintf(next.message, sizeof next.message, format, arguments);
    if (cause && length >= 0 && (size_t)length < sizeof next.message)
        snprintf(next.message + length, sizeof next.message - (size_t)length, ": %s", cause);
    *error = next;
}

bool error_set(Error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compose(error, 0, NULL, format, arguments);
    va_end(arguments);
    return false;
}

bool error_errno(Error *error, const char *format, ...) {
    int code = errno;
    va_list arguments;
    va_start(arguments, format);
    compose(error, code, strerror(code), format, arguments);
    va_end(arguments);
    return false;
}

bool error_wrap(Error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compose(error, error->code, error->message, format, arguments);
    va_end(arguments);
    return false;
}
