// A mirror is the server's copy of a client's project; messages call it a copy. Sessions that run at once each get
// their own, so that no push changes the files under a running session.
//
// Each mirror has a ledger: a second history, beside the one that its sessions use. The ledger's newest operation is
// the last sync. It has that sync's ID, and what was pushed as its `before`. It is STATE_INTERRUPTED until the client
// has pulled the changes.
#pragma once

#include "cli/snapshot/history.h"

#define AUTO_MIRROR AUTO(mirror_release)
#define NO_MIRROR ((Mirror){.lock = -1})

typedef struct {
    char *path;
    int lock;
    char sync_id[OPERATION_ID_BYTES]; // "" if nothing has been pushed
    bool awaits_pull;                 // it may have changes that exist nowhere else
} Mirror;

// Where a project's mirror of this number is, or would be.
char *mirror_path(const char *project, int number);
// Locks a mirror and reads its ledger, making it if `create`. One that is missing or in use is an error with code
// EBUSY. Whatever `mirror` held is released first.
bool mirror_take(const char *project, int number, bool create, Mirror *mirror, Error *error);
// Makes the mirror match the snapshot that a changeset describes. Rebuildable folders that were made in it stay.
bool mirror_update(Mirror *mirror, const char *sync_id, bool builds_on_last, int changeset, Error *error);
// Packs what has changed since the last push, but for rebuildable folders.
bool mirror_pack(const Mirror *mirror, int changeset, Error *error);
bool mirror_mark_pulled(Mirror *mirror, Error *error);
// Deletes it and its ledger.
bool mirror_remove(const Mirror *mirror, Error *error);
// Deletes all of the caller's mirrors, but names and keeps each that may have changes which were never pulled.
bool mirrors_remove(Error *error);
void mirror_release(Mirror *mirror);
