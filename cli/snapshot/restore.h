// Carrying out a merge. Every file appears whole, by a rename, so nothing is written through a symbolic or hard link.
#pragma once

#include "cli/snapshot/merge.h"

// Checks every object that the merge would write, and every one that holds what it would overwrite. With `force`, a
// file whose object is damaged becomes VERDICT_LOST, where it would otherwise fail the check.
bool restore_check(ObjectStore *store, Merge *merge, bool force, Error *error);
// A path that has changed since the merge was made, or that the caller may not change, is left alone as a conflict.
bool restore_run(ObjectStore *store, Merge *merge, int project, const char *draft, Error *error);
