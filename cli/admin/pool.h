// RUNS AS ROOT, in `setup` and `uninstall`: the pool of spare project accounts, made ahead of time for a Mac that does
// not let a daemon make them. Their uids start at the registry's next uid, so new projects get them first.
#pragma once

#include "lib/base/list.h"
#include "lib/base/settings.h"

enum { POOL_MAX_ACCOUNTS = 500 };

// Makes accounts until `wanted` are spare, and sets `spare` to how many there are. A spare account whose home would be
// on an earlier volume is made again. Needs the registry's lock.
bool pool_fill(const Settings *settings, size_t wanted, size_t *spare, Error *error);
// Removes every account of the pool, spare or not. For when no project is left and the helper has stopped.
bool pool_drain(Error *error);
// Adds the names of sandvault's accounts that the system would not delete.
void pool_list_retired(StringList *names);
