// The columns that `ps -o` can name, spelt and laid out as on macOS.
#pragma once

#include "helper/inside/ps/table.h"

typedef struct {
    const char *names; // with a space on either side of each
    const char *heading;
    int width;                             // at least; negative for a column that is aligned on the left
    char *(*show)(const Process *process); // the text may be an agent's
} Column;

// The error lists those that there are.
const Column *column_find(const char *name, Error *error);
