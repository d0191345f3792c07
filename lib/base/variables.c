// The part of list.h for lists of NAME=VALUE. Root does not link it.
#include <stdlib.h>
#include <string.h>

#include "lib/base/list.h"

static char **find_variable(const StringList *variables, const char *name) {
    size_t length = strlen(name);
    for (size_t i = 0; i < variables->count; i++)
        if (strncmp(variables->items[i], name, length) == 0 && variables->items[i][length] == '=')
            return &variables->items[i];
    return NULL;
}

void variables_set(StringList *variables, const char *name, const char *value) {
    char *entry = string_format("%s=%s", name, value);
    char **existing = find_variable(variables, name);
    if (existing) {
        free(*existing);
        *existing = entry;
    } else {
        list_adopt(variables, entry);
    }
}

const char *variables_get(const StringList *variables, const char *name) {
    char **entry = find_variable(variables, name);
    return entry ? *entry + strlen(name) + 1 : NULL;
}
