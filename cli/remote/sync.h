// The client's side of a sync: pushing the project to a mirror on the host, and later pulling what changed there.
//
// A push adds an operation to the project's history, and the pull leaves the changes in it, pending. That operation's
// ID is the sync's ID, which the mirror keeps too. So if the connection is lost, any later one can do the pull.
#pragma once

#include "cli/policy/load.h"
#include "cli/remote/connection.h"
#include "cli/remote/route.h"
#include "cli/snapshot/history.h"
#include "lib/policy/files.h"

#define AUTO_SYNC AUTO(sync_free)

// Start one with its first three members, and `.hold = -1`.
typedef struct {
    Connection *connection;
    Route *route;
    const char *host;            // for messages
    LoadedPolicy loaded;         // used only for what it hides and protects
    bool has_policy;             // without it, nothing is pulled
    char id[OPERATION_ID_BYTES]; // of this connection's own sync, from its push until its pull; else ""
    int hold;                    // keeps that operation STATE_RUNNING
} Sync;

// Loads the policy, and tells the server which project is meant.
bool sync_begin(Sync *sync, Error *error);
// Makes a mirror the same as the project, less its secrets.
bool sync_push(Sync *sync, Error *error);
// Pulls the changes of every mirror in which no session runs. This connection's own is pulled only if `own_is_over`.
bool sync_pull(Sync *sync, bool own_is_over, Error *error);
void sync_free(Sync *sync);

// For the files sync_*.c.

// The operation of the sync that has exactly this ID, or NULL.
Operation *sync_find(const History *history, const char *id);
FilePlaces sync_places(const Sync *sync);
// Whether the command is `shell` or an agent. Those redact at any depth, and end with a summary of the changes.
bool sync_is_for_person(const Sync *sync);
// sync_filter.c: makes the snapshot that the host may have, from the whole one of the project at `folder`.
bool sync_filter(const Sync *sync, int folder, ObjectStore *store, const Snapshot *whole, Snapshot *pushed,
                 Error *error);
