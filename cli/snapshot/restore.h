// Carrying out a plan. Every file appears whole, by a rename, so nothing is written through a link of either kind.
#pragma once

#include "cli/snapshot/merge.h"

// Checks every object that the plan would write, and every one that holds what it would overwrite. With `force`, a
// file whose object is damaged becomes VERDICT_LOST, where it would otherwise fail the check.
bool restore_check(ObjectStore *store, Merge *plan, bool force, Error *error);
// A path that has changed since the plan was made, or that the caller may not change, is left alone as a conflict.
bool restore_run(ObjectStore *store, Merge *plan, int project, const char *draft, Error *error);
