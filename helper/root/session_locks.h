// Which sessions exist. Each monitor holds a lock on a file in LAYOUT_SESSIONS named by its ID, from before it makes
// anything. A file with no lock marks a crash. Beside the file of a running session is its control socket, ID.UID.
#pragma once

#include "lib/base/list.h"
#include "lib/proto/project_info.h"
#include "lib/proto/session_info.h"

// Picks an ID, and returns its locked file.
int claim_create(char id[SESSION_ID_LENGTH + 1], Error *error);
// Makes the session known as the caller's, and returns its control socket, listening.
int claim_publish(int claim, uid_t caller, const SessionInfo *record, Error *error);
void claim_withdraw(const char *id, uid_t caller);
void claim_release(const char *id);

// The IDs of a caller's sessions.
void claims_list(uid_t caller, StringList *ids);
// False unless the session still runs.
bool claim_read(const char *id, SessionInfo *record);
// A connection to the control socket of one of the caller's own sessions.
int claim_connect(const char *id, uid_t caller, Error *error);
// Removes all that dead monitors left.
void claims_sweep(void);
