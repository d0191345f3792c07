// What the guard found in each folder, and in a few large files, kept from one session to the next. An entry counts for
// as long as the inode and its time of change are the same, so an unchanged folder costs one stat however much it
// holds.
#pragma once

#include <sys/stat.h>

#include "cli/fs/names.h"
#include "lib/base/list.h"

// Start one as {0}.
typedef struct {
    char *name;     // of its file in the state folder
    Buffer records; // one after another
    size_t *slots;  // a hash table of their offsets, each plus one
    size_t slot_count, count;
    size_t replaced_bytes; // of the records that a later one has replaced
    unsigned char hash_key[16];
    bool has_changed;
} ScanCache;

// An empty one, which has no file.
void scan_cache_create(ScanCache *cache);
// A project has a cache for each set of folders that it shares. One that is missing or damaged is empty.
void scan_cache_load(ScanCache *cache, const char *project, const StringList *folders);
// Appends what was stored for `key`, if the file or folder is still as it was then.
bool scan_cache_get(ScanCache *cache, const char *key, const struct stat *status, Buffer *value);
// `status` must be from before `value` was read, and `read_at` from scan_clock before that.
void scan_cache_put(ScanCache *cache, const char *key, const struct stat *status, int64_t read_at, const Buffer *value);
// Keeps what this process has used. A failure only costs the next session time.
void scan_cache_save(ScanCache *cache);
// Deletes all the caches of the project at this path.
void scan_cache_delete(const char *project);
void scan_cache_free(ScanCache *cache);

// The time by which files are stamped, in nanoseconds.
int64_t scan_clock(void);
// Whether it may have changed at or after that time. A file system's clock moves in steps, so it lags behind ours.
bool scan_changed_since(const struct stat *status, int64_t time);

// Whether a listing should have this name. `type` is the S_IFMT part of a mode.
typedef bool ListingFilter(const char *name, mode_t type, const void *context);
// Appends the names in an open folder that pass the filter. Sets errno when it returns false.
bool listing_read(int folder, ListingFilter *filter, const void *context, Buffer *listing);
