#include "lib/base/wildcard.h"

#include <string.h>

bool wildcard_any_matches(const char *const *patterns, size_t count, const char *text, int flags) {
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], text, flags) == 0)
            return true;
    return false;
}

void wildcard_append_literal(Buffer *pattern, const char *text) {
    for (const char *at = text; *at; at++) {
        if (strchr("*?[\\", *at))
            buffer_append_text(pattern, "\\");
        buffer_append(pattern, at, 1);
    }
}
