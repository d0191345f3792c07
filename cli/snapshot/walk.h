// Taking a snapshot of a folder, on all cores.
#pragma once

#include "cli/snapshot/listing.h"

typedef enum {
    WALK_PROJECT, // leaves out the contents of rebuildable folders and of large files
    WALK_COPIED,  // the same, for a fresh copy of `previous`: a file of the same size and age is not read
    WALK_CHANGED, // leaves out only what `previous` did, and only while it is unchanged
    WALK_UPPER,   // the same, for an upper layer of overlayfs, whose opaque folders are marked
} WalkMode;

typedef struct {
    WalkMode mode;
    Snapshot previous;           // files that stat shows to be as they were here are not read again
    uint64_t max_file_bytes;     // 0 for no limit; .git has none
    uint64_t no_room_from_bytes; // unless 0, a file of this size or more is kept only if the store has its contents
    const char *real_path;       // of the folder. If not NULL, the walk finds out the report's `has_no_set_id_files`
    bool is_quiet; // a walk of over a second shows progress on standard error, but then only on a terminal
} WalkOptions;

// Start one as `AUTO(walk_report_free) WalkReport report = {0}`.
typedef struct {
    StringList omitted; // "path (reason)", sorted; a rebuildable folder stands for all that it holds
    size_t hard_links;
    bool has_no_set_id_files; // every file was examined, and none is set-ID, has capabilities or is a link into a store
} WalkReport;

// Follows no link. The caller commits the store. `report` may be NULL.
bool walk_folder(ObjectStore *store, int folder, const WalkOptions *options, Snapshot *snapshot, WalkReport *report,
                 Error *error);
void walk_report_free(WalkReport *report);
