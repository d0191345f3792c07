// What the command lines of ps and pgrep have in common: clusters of letters, and lists that choose processes.
#pragma once

#include "helper/inside/ps/table.h"

// Start one as {.words = ...}.
typedef struct {
    char *const *words;  // those still to be read, ending with NULL
    const char *cluster; // the letters left in the word that is being read, or NULL
} OptionReader;

// Whether another option follows. It passes over a "--", after which none does.
bool options_remain(OptionReader *reader);
// Takes the next letter. `known` is spelt as for getopt. `value` is "" for a letter that takes none.
bool options_next(OptionReader *reader, const char *known, char *letter, const char **value, Error *error);

typedef enum { BY_PID, BY_PARENT, BY_GROUP, BY_USER, BY_TERMINAL, SELECTOR_COUNT } Selector;

// For each selector, the values that were asked for, as decimal numbers.
typedef struct {
    StringList wanted[SELECTOR_COUNT];
} Selection;

// `values` are set apart by commas or spaces.
bool selection_add(Selection *selection, Selector selector, const char *values, Error *error);
// How many selectors have been given, and how many of those a process meets.
size_t selection_count(const Selection *selection);
size_t selection_count_met(const Selection *selection, const Process *process);
void selection_free(Selection *selection);

// Adds the pieces of a list that is set apart by commas or spaces.
void options_split(StringList *pieces, const char *text);
