// A walk's decisions about one file: whether it is unchanged, left out, or read into the store.
#pragma once

#include "cli/fs/copy.h"
#include "cli/snapshot/walk.h"

typedef struct {
    ObjectStore *store;
    const WalkOptions *options;
    int64_t started; // examine_now, from before anything was looked at
    _Atomic uint64_t bytes_read;
} Examiner;

// The folder that a file is in.
typedef struct {
    int fd;
    unsigned flags;
    bool in_git;
    PackWriter *writer;
} Site;

int64_t examine_now(void);
// Fills the item's entry, which is left absent if the file has gone. `status` is not that of a folder.
bool examine_file(Examiner *examiner, const Site *site, Item *item, const struct stat *status, const Entry *previous,
                  Error *error);
// All but what depends on the folder's contents.
Entry examine_folder(const Examiner *examiner, const Opened *folder, const Entry *previous);
// Whether stat alone proves that nothing was written since `previous`.
bool examine_is_unchanged(const Entry *entry, const Entry *previous);
// These read errno. A name that has gone, or is now something else, has moved the time of its folder.
bool examine_has_vanished(void);
bool examine_is_denied(void);
