// The guard: what an agent adds to a repository that would make the caller's git run code is set aside.
// It compares contents, since a write through a memory map need not change a file's times.
#pragma once

#include "cli/git/scan.h"
#include "lib/base/json.h"

typedef struct GuardedFile GuardedFile;

// Start one as {0}, and fill the first group of fields.
typedef struct {
    StringList trees, repositories; // real paths: work trees, and repositories that lie in none of them
    GitScan scan;                   // its skipped_hooks and watch
    // `path` was set aside or mended. `restore` is a shell command that brings it back.
    void (*on_set_aside)(const char *path, const char *reason, const char *restore, void *context);
    // Called for each folder in .git/worktrees, at each check.
    void (*on_worktree)(const char *worktree_folder, void *context);
    void *context;

    bool learning;   // during guard_begin, which accepts all that it finds
    json_t *indexes; // each known file's index in `files`, by path
    GuardedFile *files;
    size_t count, bytes;
} Guard;

// Learns what is there now, which is the caller's own.
bool guard_begin(Guard *guard, Error *error);
// False if something could not be set aside.
bool guard_check(Guard *guard, Error *error);
void guard_free(Guard *guard);
