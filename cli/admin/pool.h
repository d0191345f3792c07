// RUNS AS ROOT, in `setup` and `uninstall`: the pool of spare project accounts, made ahead of time for a Mac that does
// not let a daemon make them. Those that `--accounts` asks for start at the registry's next uid, so new projects get
// them first. On macOS a few more are kept in reserve, for a project whose own account cannot be made.
#pragma once

#include "lib/base/list.h"
#include "lib/base/settings.h"
#include "lib/proto/project_info.h"

enum { POOL_MAX_ACCOUNTS = 500 };

// These three need the registry's lock. A spare account whose home would be on an earlier volume is made again.
// Makes the spare account of `spare->uid`, and fills in its name and its folders' paths.
bool pool_make_spare(const Settings *settings, Project *spare, Error *error);
// Makes accounts until `wanted` are spare, and sets `spare` to how many there are.
bool pool_fill(const Settings *settings, size_t wanted, size_t *spare, Error *error);
// Tops the reserve up, and sets `count` to how many it holds.
bool pool_fill_reserve(const Settings *settings, size_t *count, Error *error);
// Removes every project account that remains. For when no project is left and the helper has stopped.
bool pool_drain(Error *error);
// Adds the names of sandvault's accounts that the system would not delete.
void pool_list_retired(StringList *names);
