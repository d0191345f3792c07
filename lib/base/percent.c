#include "lib/base/percent.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

int percent_escaped_byte(const char *text) {
    if (text[0] != '%' || !isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
        return -1;
    return (int)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
}

char *percent_decode(const char *text) {
    for (const char *escape = strchr(text, '%'); escape; escape = strchr(escape + 1, '%'))
        if (percent_escaped_byte(escape) <= 0)
            return NULL;
    return percent_decode_leniently(text);
}

char *percent_decode_leniently(const char *text) {
    char *decoded = memory_allocate(strlen(text) + 1, 1);
    for (char *next = decoded; *text; next++) {
        int byte = percent_escaped_byte(text);
        if (byte < 0) {
            *next = *text++;
        } else {
            *next = (char)byte;
            text += PERCENT_ESCAPE_BYTES;
        }
    }
    return decoded;
}

char *percent_encode(const char *text, const char *spared) {
    AUTO_BUFFER Buffer encoded = {0};
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if ((isascii(byte) && isalnum(byte)) || strchr("-._~", byte) || strchr(spared, byte))
            buffer_append(&encoded, text, 1);
        else
            text_append(&encoded, "%%%02X", byte);
    }
    return string_copy(buffer_text(&encoded));
}
