// ps. With no option that chooses, it lists all of the session's processes, whether or not they have a terminal.
#pragma once

#include "helper/inside/ps/columns.h"
#include "helper/inside/ps/options.h"

#define PS_USAGE                                                                                                       \
    "ps [aux] [-Aacefjlmrwx] [-o|-O COLUMN[=HEADING],...] [-p PIDS] [--ppid PIDS] [-g GROUPS] [-t TERMINALS] "         \
    "[-U USERS] [--no-headers]"

enum { PS_MAX_COLUMNS = 64 };

typedef enum { ORDER_BY_PID, ORDER_BY_CPU, ORDER_BY_MEMORY } PsOrder;

// Start one as {0}.
typedef struct {
    Selection selection; // a process that meets any selector is shown
    bool shows_all, shows_names_alone, hides_headings;
    PsOrder order;
    const Column *columns[PS_MAX_COLUMNS];
    StringList headings; // one for each column
} PsOptions;

// `words` follow the program's name, and end with NULL.
bool ps_parse(char *const *words, PsOptions *options, Error *error);
// Appends the listing, and returns how many processes it has. It may reorder the table.
size_t ps_list(const PsOptions *options, ProcessTable *table, Buffer *listing);
void ps_options_free(PsOptions *options);
