// What the guard remembers of the person's repositories: each file that git would obey, and all that it does not know.
#pragma once

#include <sys/stat.h>

#include "lib/base/json.h"
#include "lib/proto/wire.h"

#define AUTO_VERSION AUTO(version_free)

// What one path held. Contents are compared where they can be, since a write through a memory map need not change a
// file's times.
typedef struct {
    mode_t mode;
    Buffer contents; // a file's bytes or a link's target
    bool is_whole;   // if not, `contents` is a stamp or a note, from which nothing can be put back
    // For what must come back if it is deleted: the length of the path of the repository that holds it. Else 0.
    size_t repository_length;
} Version;

// Reads `name`, which had `status`, without waiting. A file of more than `limit` bytes, and anything that cannot be
// read, gets a stamp. False if it has gone.
bool version_read(int folder, const char *name, const struct stat *status, size_t limit, Version *version);
// The inode, the size and the time of change, which no owner can set.
void version_stamp(const struct stat *status, Version *version);
// Of the file, whether it is whole or has a stamp.
uint64_t version_size(const Version *version);
// `first` may be NULL.
bool version_equal(const Version *first, const Version *second);
void version_free(Version *version);

// Versions by real path. Start one as {0}.
typedef struct {
    json_t *indexes; // into `paths` and `versions`
    StringList paths;
    Version *versions;
    size_t bytes;
} Baseline;

// NULL if there is none. The pointer lasts until the next baseline_set.
const Version *baseline_find(const Baseline *baseline, const char *path);
void baseline_set(Baseline *baseline, const char *path, const Version *version);
// Within `folders`, takes what `other` has in place of its own. Only paths within `own_folders` are taken.
void baseline_inherit(Baseline *baseline, const StringList *own_folders, const Baseline *other,
                      const StringList *folders);
void baseline_put(Message *message, const Baseline *baseline);
void baseline_get(Message *message, Baseline *baseline);
void baseline_free(Baseline *baseline);

// The first of `folders` that is or holds `path`, or NULL.
const char *folders_find(const StringList *folders, const char *path);
