// Getting many changes to the disk with few waits. Add each file that was written and each folder whose names changed,
// and then flush. A few are synced one by one. For more, their file systems are synced whole, which is one wait each.
#pragma once

#include <sys/types.h>

#include "lib/base/memory.h"

#define AUTO_SYNC_SET AUTO(sync_set_free)

enum { SYNC_SET_MAX_FILES = 24 };

// Start one as `AUTO_SYNC_SET SyncSet set = {0}`.
typedef struct {
    struct {
        int fd;
        dev_t device;
        ino_t inode;
    } files[SYNC_SET_MAX_FILES];
    size_t count;
    bool is_whole; // each of `files` stands for its file system
    int failure;   // the first errno, which the next flush reports
} SyncSet;

// The caller may close `fd` afterwards.
void sync_set_add(SyncSet *set, int fd);
// Adds all that lies on the file system of `fd`, as for a tree that was copied or that another process wrote.
void sync_set_add_file_system(SyncSet *set, int fd);
// After a success, all that was added outlasts a power cut. Leaves the set empty.
bool sync_set_flush(SyncSet *set, Error *error);
void sync_set_free(SyncSet *set);
