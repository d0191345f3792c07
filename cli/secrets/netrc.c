#include "cli/secrets/netrc.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/buffer.h"

#define WHITE_SPACE " \t\r\n"

// Returns the next word, or NULL at the end. It may be in double quotes, and a backslash escapes what follows it.
static char *next_word(const char **text) {
    const char *at = *text + strspn(*text, WHITE_SPACE);
    if (!*at)
        return NULL;
    bool is_quoted = *at == '"';
    const char *ends = is_quoted ? "\"" : WHITE_SPACE;
    AUTO_BUFFER Buffer word = {0};
    for (at += is_quoted; *at && !strchr(ends, *at); at++) {
        if (at[0] == '\\' && at[1])
            at++;
        buffer_append(&word, at, 1);
    }
    *text = is_quoted && *at ? at + 1 : at;
    return string_copy(buffer_text(&word));
}

// A comment can start only here, since a password may start with "#" too.
static char *next_keyword(const char **text) {
    for (*text += strspn(*text, WHITE_SPACE); **text == '#'; *text += strspn(*text, WHITE_SPACE))
        *text += strcspn(*text, "\n");
    return next_word(text);
}

// A macro's lines end at an empty one.
static const char *skip_macro(const char *text) {
    const char *end = strstr(text, "\n\n");
    return end ? end : text + strlen(text);
}

static void replace(char **field, char *value) {
    free(*field);
    *field = value;
}

char *netrc_find(const char *text, const char *host) {
    bool is_in_entry = false;
    AUTO_FREE char *login = NULL;
    AUTO_FREE char *password = NULL;
    for (;;) {
        AUTO_FREE char *keyword = next_keyword(&text);
        if (!keyword)
            break;
        bool is_default = strcmp(keyword, "default") == 0;
        bool is_machine = strcmp(keyword, "machine") == 0;
        if (is_in_entry && (is_default || is_machine))
            break;
        AUTO_FREE char *value = is_default ? NULL : next_word(&text);
        if (is_machine)
            is_in_entry = value && strcasecmp(value, host) == 0;
        else if (strcmp(keyword, "macdef") == 0)
            text = skip_macro(text);
        else if (is_in_entry && (strcmp(keyword, "login") == 0 || strcmp(keyword, "user") == 0))
            replace(&login, TAKE(value));
        else if (is_in_entry && strcmp(keyword, "password") == 0)
            replace(&password, TAKE(value));
    }
    return password ? string_format("%s:%s", login ? login : "", password) : NULL;
}
