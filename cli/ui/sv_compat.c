#include "cli/ui/sv_compat.h"

#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"

static const struct {
    const char *flags, *advice;
} lacking[] = {
    {"-r --rebuild",
     "`sudo sandvault setup` mends the installation, and `sandvault project remove` gives a fresh home"},
    {"--fix-permissions", "leave it out, since permissions are mended around each session; see: sandvault doctor"},
    {"-b --browser --chrome --lightpanda -e --endpoint",
     "a headless browser runs inside as it is; for one outside, add --allow localhost:PORT"},
    {"-i --ios -I --ios-gui", "run the simulator and its bridge outside, and add --allow localhost:PORT"},
};

const char *sv_compat_advice(const char *typed) {
    for (size_t i = 0; i < COUNT_OF(lacking); i++) {
        AUTO_LIST StringList flags = {0};
        list_split(&flags, lacking[i].flags, ' ');
        if (list_contains(&flags, typed))
            return lacking[i].advice;
    }
    return NULL;
}

bool sv_compat_ignores(const char *name) {
    return strcmp(name, "verbose") == 0 || strcmp(name, "no-build") == 0 || strcmp(name, "native-install") == 0;
}

// Whether `at` is a backslash that makes the next character plain. `quote` is the quote that is open, or 0.
static bool escapes_next(const char *at, char quote) {
    if (at[0] != '\\' || !at[1])
        return false;
    if (quote == '"')
        return strchr("\"\\$`", at[1]) != NULL;
    return !quote;
}

// Returns where the word ends, or NULL.
static const char *read_word(const char *at, Buffer *word, Error *error) {
    char quote = 0;
    for (; *at; at++) {
        if (!quote && strchr(SPACES, *at))
            break;
        if (escapes_next(at, quote)) {
            at++;
            buffer_append(word, at, 1);
        } else if (*at == quote) {
            quote = 0;
        } else if (!quote && strchr("'\"", *at)) {
            quote = *at;
        } else {
            buffer_append(word, at, 1);
        }
    }
    if (quote) {
        error_set(error, "a %c is never closed", quote);
        return NULL;
    }
    return at;
}

bool sv_compat_default_words(StringList *words, Error *error) {
    const char *at = getenv("SANDVAULT_ARGS");
    if (!at)
        return true;
    for (at += strspn(at, SPACES); *at; at += strspn(at, SPACES)) {
        AUTO_BUFFER Buffer word = {0};
        at = read_word(at, &word, error);
        if (!at)
            return false;
        list_add(words, buffer_text(&word));
    }
    return true;
}
