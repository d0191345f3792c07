#include "lib/base/list.h"

#include <stdlib.h>
#include <string.h>

void list_adopt(StringList *list, char *text) {
    // The array doubles whenever the count reaches a power of two, so its capacity need not be stored.
    bool at_power_of_two = (list->count & (list->count - 1)) == 0;
    if (at_power_of_two)
        list->items = memory_resize(list->items, 2 * list->count + 2, sizeof *list->items);
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void list_add(StringList *list, const char *text) {
    list_adopt(list, string_copy(text));
}

bool list_contains(const StringList *list, const char *text) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

void list_split(StringList *list, const char *text, char separator) {
    while (*text) {
        size_t length = strcspn(text, (char[]){separator, '\0'});
        if (length)
            list_adopt(list, string_format("%.*s", (int)length, text));
        text += length ? length : 1;
    }
}

void list_free(StringList *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (StringList){0};
}

void list_add_unique(StringList *list, const char *text) {
    if (!list_contains(list, text))
        list_add(list, text);
}

void list_extend(StringList *list, const StringList *more) {
    for (size_t i = 0; i < more->count; i++)
        list_add(list, more->items[i]);
}

static int compare_items(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void list_sort(StringList *list) {
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_items);
}

char *list_join(const StringList *list, const char *separator) {
    AUTO_BUFFER Buffer joined = {0};
    for (size_t i = 0; i < list->count; i++) {
        buffer_append_text(&joined, i ? separator : "");
        buffer_append_text(&joined, list->items[i]);
    }
    return string_copy(buffer_text(&joined));
}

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
