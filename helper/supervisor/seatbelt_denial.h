// One line of `log stream --style ndjson` about Seatbelt. The program's name and the target are the agent's to choose.
#pragma once

#include "lib/proto/plan.h"

#define AUTO_DENIAL AUTO(denial_free)

typedef struct {
    char *program, *operation, *target; // the target may be ""
} Denial;

// False for any other line.
bool denial_parse(const char *line, Denial *denial);
// A sentence for the person, with the fix. NULL for what programs routinely try and do not need.
char *denial_explain(const Denial *denial, const Plan *plan);
void denial_free(Denial *denial);
