// Killing every process of a project's account. macOS has no pid namespace, so the uid is the one mark that a process
// cannot shed. But the sessions of one project share their account. So each holds a lease on it, which is a shared lock
// on a file, and the account is cleared only when the last has left.
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

// Waits while the account is being cleared. Returns a descriptor whose closing gives the lease up, or -1.
int kill_uid_lease(uid_t account, Error *error);
// Fails, with -1, while anyone holds a lease. Until the descriptor is closed nobody can take one, and so no session is
// killed, or loses its files, as it starts.
int kill_uid_exclude_sessions(uid_t account);
// Does nothing unless sandvault made the account for a project. False if a process outlives it.
bool kill_uid(uid_t account);
// Waits that long for a child of ours, then kills it. Whether it exited by itself, with status 0.
bool kill_child_after(pid_t child, int timeout_ms);
