// pgrep and pkill: the processes that a command line chooses. Each letter means what it does on macOS, where -a takes
// in the caller's own ancestors, and -lf shows command lines.
#pragma once

#include "helper/inside/ps/options.h"

#define PGREP_SELECTORS "[-P PARENTS] [-g GROUPS] [-t TERMINALS] [-U USERS] [PATTERN...]"
#define PGREP_USAGE "pgrep [-afilnoqvx] [-d DELIMITER] " PGREP_SELECTORS
#define PKILL_USAGE "pkill [-SIGNAL] [-afilnovx] " PGREP_SELECTORS

// Start one as {.is_pkill = ...}.
typedef struct {
    bool is_pkill;
    int signal;
    Selection selection; // a process must meet every selector
    StringList patterns; // and match any of these
    const char *delimiter;
    bool takes_ancestors, matches_arguments, ignores_case, is_long, is_quiet, is_inverse, is_exact;
    bool takes_newest, takes_oldest;
} PgrepOptions;

// `words` follow the program's name, and end with NULL.
bool pgrep_parse(char *const *words, PgrepOptions *options, Error *error);
// Fills `chosen`, which has an entry for each process of the table. It never chooses this process, or the guest.
// Fails if a pattern is malformed.
bool pgrep_choose(const PgrepOptions *options, const ProcessTable *table, bool *chosen, Error *error);
// What the patterns are matched against.
const char *pgrep_subject(const PgrepOptions *options, const Process *process);
void pgrep_options_free(PgrepOptions *options);
