// A snapshot that must be had although the disk is full: a session's closing one, and those of an undo or an apply.
#pragma once

#include "cli/snapshot/walk.h"

// walk_folder and objects_commit. If there is no room, it gives up the reserve, and leaves out ever smaller files until
// the rest fits. Those are OMITTED_LARGE with ENTRY_NO_ROOM. It then drops whatever else had not been committed.
bool tight_walk(ObjectStore *store, int folder, const WalkOptions *options, Snapshot *snapshot, bool *lacked_room,
                Error *error);
