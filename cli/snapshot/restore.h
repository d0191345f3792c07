// Carrying out a merge, as three steps of a transaction. Every file appears whole, by a rename, so nothing is written
// through a symbolic or hard link. A path that has changed since the merge was made, or that the caller may not change,
// is left alone as a conflict.
#pragma once

#include "cli/fs/aside.h"
#include "cli/snapshot/order.h"

#define AUTO_RESTORE AUTO(restore_free)

typedef struct StepState StepState;

// Start one with its first five fields.
typedef struct {
    ObjectStore *store;
    Merge *merge;
    int project;
    const char *draft; // how the name of each file starts until it is put in place
    Aside *aside;
    StepOrder *order;
    StepState *states;
    Transaction *transaction;
} Restore;

// Checks every object that the merge would write, and every one that holds what it would overwrite. With `force`, a
// file whose object is damaged becomes VERDICT_LOST, where it would otherwise fail the check.
bool restore_check(Restore *restore, bool force, Error *error);
// Writes every new file as a draft. If they fit only once the old files have gone, it leaves them for restore_act.
bool restore_save(Restore *restore, Transaction *transaction, Error *error);
// Deletes, moves, and renames the drafts into place, in the stages of order.h.
bool restore_act(Restore *restore, Error *error);
// Deletes the drafts that are left.
void restore_free(Restore *restore);
