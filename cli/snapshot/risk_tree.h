// A project's files as flagging reads them: from a snapshot, or from the folder itself. So a session with a snapshot
// and one without are judged by the same code. What cannot be read counts as absent.
#pragma once

#include "cli/snapshot/listing.h"
#include "lib/base/json.h"

// Paths are relative to the project, whose top is ".", and lead through no link.
typedef struct {
    const char *project; // its real path
    int folder;          // open, if there is no store
    ObjectStore *store;
    Snapshot snapshot;
    bool was_elsewhere; // whoever wrote it may have seen the project at another path
    json_t *loaded;     // for each folder's path, its index in `listings`
    Listing *listings;
} RiskTree;

// Both borrow their arguments.
RiskTree risk_tree_of_snapshot(const char *project, ObjectStore *store, const Snapshot *snapshot);
RiskTree risk_tree_of_folder(const char *project, int folder);
void risk_tree_free(RiskTree *tree);

EntryKind risk_tree_kind(RiskTree *tree, const char *path);
// Appends a file's contents, or a link's target. False for anything else, and for a file of over 1 MiB.
bool risk_tree_read(RiskTree *tree, const char *path, Buffer *contents);
// Adds the paths of the folders and the links that lie directly in a folder.
void risk_tree_list(RiskTree *tree, const char *path, StringList *folders, StringList *links);
// Where `path` leads when every link is followed; nothing need be there. It may be absolute or hold "..". NULL if it
// leads out of the project, or in a circle. Each path that it passes on the way is added to `way`, which may be NULL.
char *risk_tree_resolve(RiskTree *tree, const char *path, StringList *way);
