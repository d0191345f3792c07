// Which operations a history keeps, and freeing the rest.
#pragma once

#include "cli/snapshot/history.h"

// Fills `sizes`, which has room for each operation, with the stored bytes that it needs and no newer one does.
bool retention_measure(History *history, uint64_t *sizes, Error *error);
// Removes the jobs that are past the history's count or size: first those that changed nothing, and then the oldest.
// It spares those that are running or pending, and the latest session that changed something. Then, if it removed some
// or is `thorough`, it saves the history and frees what no operation needs.
bool retention_prune(History *history, bool thorough, Error *error);
