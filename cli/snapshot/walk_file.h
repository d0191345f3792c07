// A walk's decisions about one file: whether it is unchanged, left out, or read into the store.
#pragma once

#include "cli/fs/copy.h"
#include "cli/snapshot/walk.h"

typedef struct {
    ObjectStore *store;
    const WalkOptions *options;
    int64_t started; // walk_clock, from before anything was looked at
    _Atomic uint64_t bytes_read;
} WalkContext;

// The folder that a file is in.
typedef struct {
    int fd;
    unsigned flags;
    bool in_git;
    PackWriter *writer;
} WalkParent;

int64_t walk_clock(void);
// Fills the item's entry, which is left absent if the file has gone. `status` is not that of a folder.
bool walk_file(WalkContext *context, const WalkParent *parent, Item *item, const struct stat *status,
               const Entry *previous, Error *error);
// All but what depends on the folder's contents.
Entry walk_folder_entry(const WalkContext *context, const Opened *folder, const Entry *previous);
// Whether stat alone proves that nothing was written since `previous`.
bool walk_is_unchanged(const Entry *entry, const Entry *previous);
// These read errno. It is safe to leave out a name that has gone or is now something else: that has moved the time of
// its folder, so the next snapshot lists the folder again.
bool walk_errno_is_gone(void);
bool walk_errno_is_denied(void);
