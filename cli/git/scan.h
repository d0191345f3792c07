// Finds the files of a repository that tell git what to run, with those of its submodules and worktrees. It follows no
// link, and never looks among objects or refs, so its cost does not grow with the project.
#pragma once

#include <sys/stat.h>

#include "cli/fs/watch.h"
#include "lib/base/memory.h"

// What the guard sets aside gets a name that starts so, and that git never reads.
#define SET_ASIDE_PREFIX "set-aside-"

typedef enum {
    GIT_PART_CONFIG,
    GIT_PART_HOOK,
    GIT_PART_COMMONDIR, // of a linked worktree, which must have one
    GIT_PART_DETOUR,    // any other commondir; a file or link in a folder's place; a HEAD that makes a tree look bare
    GIT_PART_WORKTREE,  // a folder in .git/worktrees
} GitPart;

typedef struct {
    int folder;
    const char *name, *path;
    GitPart part;
    struct stat status;
} GitFile;

typedef struct {
    bool (*visit)(const GitFile *file, void *context, Error *error);
    void *context;
    struct stat skipped_hooks; // a hooks folder that no agent can write
    Watch *watch;              // if not NULL, gets each folder and file before it is read
    // What the scan finds out.
    size_t seen;
    bool missed_a_watch;
} GitScan;

// Each goes on after a failure, and returns the last. One that is missing is no error.
bool git_scan_tree(GitScan *scan, const char *tree, Error *error);
bool git_scan_repository(GitScan *scan, const char *repository, Error *error);
