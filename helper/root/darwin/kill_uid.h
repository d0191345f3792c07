// Ending every process of a project's account. Sessions of one project share the account, so each holds a lease on
// it, and the last to leave clears it.
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

// Waits while the account is being cleared. Closing the descriptor gives the lease up.
int eviction_lease(uid_t account, Error *error);
// Does nothing while anyone holds a lease, unless `regardless`. False if a process outlives it.
bool eviction_run(uid_t account, bool regardless);
// Waits that long for a child, then kills it. Whether it ended by itself, with status 0.
bool eviction_await(pid_t child, int patience_ms);
