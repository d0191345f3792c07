#include "cli/simulator/predicate.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "lib/base/memory.h"

#define WORDS                                                                                                          \
    " AND OR NOT CONTAINS BEGINSWITH ENDSWITH LIKE category composedMessage eventMessage eventType messageType "       \
    "process processID processIdentifier processImagePath sender senderImagePath subsystem logEvent default info "     \
    "debug error fault "

// Each returns the length of the token that `at` starts with, or 0 if it is not allowed.

// With no escapes, so that `log` cannot take it to end anywhere else.
static size_t measure_string(const char *at) {
    size_t length = 1;
    while (at[length] != at[0]) {
        if (iscntrl((unsigned char)at[length]) || at[length] == '\\')
            return 0;
        length++;
    }
    return length + 1;
}

static size_t measure_word(const char *at) {
    size_t length = 0;
    while (isalnum((unsigned char)at[length]))
        length++;
    AUTO_FREE char *padded = string_format(" %.*s ", (int)length, at);
    bool is_number = strspn(at, "0123456789") == length;
    return is_number || strcasestr(WORDS, padded) ? length : 0;
}

static size_t measure_token(const char *at) {
    static const char *const modifiers[] = {"[c]", "[d]", "[cd]"};
    if (*at == '"' || *at == '\'')
        return measure_string(at);
    if (isalnum((unsigned char)*at))
        return measure_word(at);
    for (size_t i = 0; i < COUNT_OF(modifiers); i++)
        if (strncasecmp(at, modifiers[i], strlen(modifiers[i])) == 0)
            return strlen(modifiers[i]);
    return strchr(" ()=!<>&|", *at) ? 1 : 0;
}

bool predicate_check(const char *text, Error *error) {
    int depth = 0;
    for (const char *at = text; *at && depth >= 0;) {
        size_t length = measure_token(at);
        if (length == 0)
            return error_set(error, "cannot use %.40s here; use comparisons, text with no backslash, and:%s", at,
                             WORDS);
        depth += (*at == '(') - (*at == ')');
        at += length;
    }
    if (depth != 0)
        return error_set(error, "its brackets do not match");
    return true;
}
