// A far host's copy of a project. Sessions that run at once each get one, so that none is changed under another.
//
// Its ledger is a history beside the copy's own. The newest record there has the near side's ticket as its ID and what
// was sent as its `before`. It is STATE_INTERRUPTED until the near side has the changes.
#pragma once

#include "cli/snapshot/history.h"

#define AUTO_MIRROR AUTO(mirror_release)
#define NO_MIRROR ((Mirror){.lock = -1})

typedef struct {
    char *path;
    int lock;
    char ticket[OPERATION_ID_BYTES]; // "" if nothing has been sent
    bool has_changes;                // that the near side has yet to take
} Mirror;

// Where one is, or would be.
char *mirror_path(const char *project, int number);
// Locks and reads one, making it if `create`. One that is missing or in use is an error with code EBUSY.
bool mirror_take(const char *project, int number, bool create, Mirror *copy, Error *error);
// Makes it the tree that a parcel describes. Rebuildable folders that it has made for itself stay.
bool mirror_update(Mirror *copy, const char *ticket, bool builds_on_last, int changeset, Error *error);
// Packs what differs from what was sent, but for those folders.
bool mirror_pack(const Mirror *copy, int changeset, Error *error);
bool mirror_mark_fetched(Mirror *copy, Error *error);
// Deletes it and its ledger.
bool mirror_remove(const Mirror *copy, Error *error);
// Deletes all of the caller's, but names and keeps each that has changes which were never fetched.
bool mirrors_remove(Error *error);
void mirror_release(Mirror *copy);
