// The near side of a project's trip to another host. Its changes come back as a pending record in the project's
// history. That record's ID is the ticket by which the far copy is known, so any later link can fetch them.
#pragma once

#include "cli/policy/load.h"
#include "cli/remote/connection.h"
#include "cli/remote/route.h"
#include "cli/snapshot/history.h"
#include "lib/policy/files.h"

#define AUTO_SYNC AUTO(sync_free)

// Start one as {link, task, host, .hold = -1}.
typedef struct {
    Connection *link;
    Route *route;
    const char *host;
    LoadedPolicy loaded; // as far as it says what is hidden and protected
    bool has_policy;     // without it, nothing is fetched
    char ticket[OPERATION_ID_BYTES];
    int hold;
} Sync;

// Loads the policy, and tells the far side which project is meant.
bool sync_begin(Sync *sync, Error *error);
// Makes a far copy the same as the project, less what is hidden.
bool sync_push(Sync *sync, Error *error);
// Brings back the changes of every copy in which no session runs. `own_is_over` spares asking about this link's own.
bool sync_pull(Sync *sync, bool own_is_over, Error *error);
void sync_free(Sync *sync);

// The record of a session on another host that has exactly this ID, or NULL.
Operation *sync_find(const History *history, const char *ticket);
FilePlaces sync_places(const Sync *sync);
