// The part of list.h that merges, orders and joins lists. Root does not link it.
#include <stdlib.h>
#include <string.h>

#include "lib/base/list.h"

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
