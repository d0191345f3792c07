// Which sessions exist. They are kept as files in LAYOUT_SESSIONS, which only root can enter:
//
//   ID       Locked by the monitor from before it makes anything until it has removed it all. So a file with no lock
//            marks a crash. Once the session has started, the file holds its SessionInfo.
//   ID.UID   The control socket of a running session of that caller, on which its supervisor listens.
#pragma once

#include <sys/types.h>

#include "lib/base/list.h"
#include "lib/proto/session_info.h"

// Picks a random ID, and returns its locked file, or -1.
int session_lock_create(char id[SESSION_ID_LENGTH + 1], Error *error);
// Lists the session as the caller's. Returns its control socket, listening, or -1.
int session_lock_publish(int lock, uid_t caller, const SessionInfo *session, Error *error);
// Undoes session_lock_publish, if that was done.
void session_lock_withdraw(const char *id, uid_t caller);
// Undoes session_lock_create.
void session_lock_remove(const char *id);

// Adds the IDs of the sessions that are published as the caller's.
void session_locks_list(uid_t caller, StringList *ids);
// False unless its monitor is alive.
bool session_lock_read(const char *id, SessionInfo *session);
// A connection to the control socket of one of the caller's own sessions, or -1. `id` may be any text.
int session_lock_connect(const char *id, uid_t caller, Error *error);
// Removes all that dead monitors have left.
void session_locks_sweep(void);
