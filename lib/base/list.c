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
