// Removing what an account has left behind: its processes, and its files in folders that an agent could write. Root
// deletes none of those files. It starts a guest as the account, which does.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Empties the folder of a session that has given up its lease. If no other session has one, it also kills the account's
// processes, and removes what the account owns in /tmp and /var/tmp. False if a process remains.
bool leftovers_clear_session(uid_t account, const char *agent_root);
// For a project that is being removed: the same once its last session's monitor is done, and the account's caches too.
// False if anything may remain.
bool leftovers_clear_account(uid_t account);
