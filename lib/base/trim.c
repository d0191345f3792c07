#include "lib/base/trim.h"

#include <string.h>

#include "lib/base/text.h"

#define WHITE_SPACE " \t\r\n"

char *trim_end(const char *start, size_t length) {
    while (length > 0 && strchr(WHITE_SPACE, start[length - 1]))
        length--;
    return string_format("%.*s", (int)length, start);
}

char *trim_both_ends(const char *text) {
    const char *start = text + strspn(text, WHITE_SPACE);
    return trim_end(start, strlen(start));
}
