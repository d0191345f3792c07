// Project accounts made ahead of time, for a Mac that does not let a daemon make them. They lie just ahead of the
// registry's next uid, so new projects come upon them first. Changes need the registry's lock.
#pragma once

#include "lib/base/list.h"
#include "lib/base/settings.h"

enum { POOL_MOST = 500 };

// Makes accounts until `wanted` are spare, and moves the homes of those that are to the present volume. Counts them.
bool pool_fill(const Settings *settings, size_t wanted, size_t *spare, Error *error);
// Removes them all. For when no project is left.
bool pool_drain(Error *error);
// Adds the names of sandvault's accounts that the system would not delete.
void pool_list_retired(StringList *names);
