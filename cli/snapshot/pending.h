// Changes that were made away from the project, and wait for `sandvault apply` or `discard`. An --overlay session makes
// them in a view: the layers of an overlay on the project, or a clone of it.
//
// For a session on another host: history_snapshot, history_add as OPERATION_REMOTE, history_hold, history_save and
// history_close. When the changes are back: history_open, objects_put_file for their contents, and pending_deliver.
#pragma once

#include "cli/snapshot/changes.h"
#include "cli/snapshot/history.h"

// Ends an operation with changes to its `before`, and saves. They may be hostile: see changes_patch.
bool pending_deliver(History *history, Operation *operation, ChangeList *changes, Error *error);

// The folders of a view. Root knows the first two by these names.
#define VIEW_UPPER "upper"
#define VIEW_WORK "work"
#define VIEW_TREE "tree"

// Makes the empty layers of an overlay of the open folder `project`, in the new folder `path`.
bool pending_make_layers(const char *path, int project, Error *error);
// Makes a copy of it there.
bool pending_make_clone(const char *path, int project, Error *error);
// Declares an operation's view ready, and saves.
bool pending_start(History *history, Operation *operation, ViewKind kind, Error *error);
// What the project would be with the changes that an operation's view holds now.
bool pending_read_view(History *history, const Operation *operation, Snapshot *snapshot, Error *error);
// Moves a view's changes into the store, ends its operation, saves, and removes the view.
bool pending_collect(History *history, Operation *operation, Error *error);
// Before a view is deleted: takes off the locks of an agent that killed its guest, which would have. `path` may be
// NULL.
void pending_unlock_view(const char *path);
