// The lines that tell a person of flagged changes. There are few of them however many changes there are, and a flood of
// dull ones cannot push out a grave one.
#pragma once

#include "cli/snapshot/risk.h"

#define AUTO_FLAGGED AUTO(flagged_free)

typedef struct {
    char *path, *reason;
    Risk risk;
    size_t folder_length; // of the start of `path` that it may share a line by; 0 for none
    size_t count;         // of the changes that the line stands for
    char *others;         // if there are several, such as "9 more in .venv: bin/pip, ..."
} Flagged;

// Start one as `AUTO_FLAGGED FlaggedList flagged = {0}`.
typedef struct {
    Flagged *items;
    size_t count;
} FlaggedList;

void flagged_add(FlaggedList *list, const char *path, Risk risk, const char *reason);
// Gives many alike in one folder a single line, keeps the gravest lines, and puts them in order of their paths. Returns
// how many changes it left out.
size_t flagged_shorten(FlaggedList *list);
void flagged_free(FlaggedList *list);
