#include "cli/ui/sv_compat.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *flags, *advice;
} lacking[] = {
    {"-r --rebuild",
     "`sudo sandvault setup` mends the installation, and `sandvault project remove` gives a fresh home"},
    {"-n --no-build", "leave it out, since only `sudo sandvault setup` changes the system"},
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
    return strcmp(name, "verbose") == 0 || strcmp(name, "native-install") == 0;
}

bool sv_compat_default_words(StringList *words, Error *error) {
    static const char spaces[] = " \t\r\n";
    const char *at = getenv("SANDVAULT_ARGS");
    while (at && *(at += strspn(at, spaces))) {
        AUTO_BUFFER Buffer word = {0};
        char quote = 0;
        for (; *at && (quote || !strchr(spaces, *at)); at++) {
            if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
                buffer_append(&word, ++at, 1);
            else if (quote ? *at == quote : strchr("'\"", *at) != NULL)
                quote = (char)(quote ? 0 : *at);
            else
                buffer_append(&word, at, 1);
        }
        if (quote)
            return error_set(error, "a %c is never closed", quote);
        list_add(words, buffer_text(&word));
    }
    return true;
}
