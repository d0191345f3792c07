#include "helper/gateway/parameters.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

char *percent_decode(const char *text) {
    AUTO_FREE char *decoded = memory_allocate(strlen(text) + 1, 1);
    size_t length = 0;
    while (*text) {
        if (*text != '%') {
            decoded[length++] = *text++;
            continue;
        }
        if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
            return NULL;
        long byte = strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
        if (byte == 0)
            return NULL;
        decoded[length++] = (char)byte;
        text += strlen("%00");
    }
    return TAKE(decoded);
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

// Changes `pair`.
static bool add_pair(char *pair, Parameters *parameters) {
    for (char *plus = strchr(pair, '+'); plus; plus = strchr(plus, '+'))
        *plus = ' ';
    char *equals = strchr(pair, '=');
    if (equals)
        *equals = '\0';
    AUTO_FREE char *name = percent_decode(pair);
    AUTO_FREE char *value = percent_decode(equals ? equals + 1 : "");
    if (!name || !value)
        return false;
    list_adopt(&parameters->names, TAKE(name));
    list_adopt(&parameters->values, TAKE(value));
    return true;
}

bool parameters_parse(const char *text, Parameters *parameters) {
    AUTO_LIST StringList pairs = {0};
    list_split(&pairs, text, '&');
    for (size_t i = 0; i < pairs.count; i++)
        if (!add_pair(pairs.items[i], parameters))
            return false;
    return true;
}

void parameters_free(Parameters *parameters) {
    list_free(&parameters->names);
    list_free(&parameters->values);
}
