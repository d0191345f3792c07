// A list of strings that it owns. Start one as `StringList list = {0}`.
#pragma once

#include <stdint.h>

#include "lib/base/buffer.h"
#include "lib/base/memory.h"

#define AUTO_LIST AUTO(list_free)

typedef struct {
    char **items; // ends with NULL, as execve wants; itself NULL while the list is empty
    size_t count;
} StringList;

void list_add(StringList *list, const char *text);
// Takes `text` over, as in list_adopt(list, string_format(...)).
void list_adopt(StringList *list, char *text);
void list_add_unique(StringList *list, const char *text);
void list_extend(StringList *list, const StringList *more);
bool list_contains(const StringList *list, const char *text);
// In byte order.
void list_sort(StringList *list);
// Adds the pieces of `text` that are not empty.
void list_split(StringList *list, const char *text, char separator);
char *list_join(const StringList *list, const char *separator);
void list_free(StringList *list);

// For lists of NAME=VALUE. Setting a name again replaces its value.
void variables_set(StringList *variables, const char *name, const char *value);
const char *variables_get(const StringList *variables, const char *name);
