// Which operations a history keeps, and freeing the rest.
#pragma once

#include "cli/snapshot/history.h"

// Fills `sizes`, which has room for each operation, with the stored bytes that it needs and no newer one does.
bool retention_measure(History *history, uint64_t *sizes, Error *error);
// Removes the oldest operations past the history's count or size, except those that are running or pending, and the
// latest session. Then, if it removed some or is `thorough`, saves the history and frees what no operation needs.
bool retention_prune(History *history, bool thorough, Error *error);
// Removes a project's whole history, unless a session is running or changes are pending.
bool retention_forget(const char *project, Error *error);
