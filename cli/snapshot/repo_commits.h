// Questions about a repository's commits during a merge. They are put to git in a scratch repository, which borrows the
// objects that the project has now, and is given those of `to` only as far as it needs them.
#pragma once

#include "cli/snapshot/repo_scan.h"

typedef enum {
    SUPPLY_NONE,    // the project's objects are enough
    SUPPLY_CHANGED, // with those files of `to` that `from` does not have
    SUPPLY_ALL,     // with every file of `to`, since the person has pruned some
} Supply;

// Start one as {0}.
typedef struct {
    const RepoScan *scan;
    const GitFolder *repository;
    GitScratch scratch;
    char *objects; // the scratch repository's folder of objects, for others to borrow
    Supply supply;
} Commits;

bool commits_open(const RepoScan *scan, const GitFolder *repository, Commits *commits, Error *error);
// Goes on to the next supply. There is none after SUPPLY_ALL.
bool commits_supply_more(Commits *commits, Error *error);
// Makes sure of all that the IDs in `wanted` lead to. What those in `present` lead to is taken to be there.
bool commits_require(Commits *commits, const StringList *wanted, const StringList *present, Error *error);
// The same for the files that a folder's index lists in `to`.
bool commits_require_index(Commits *commits, const GitFolder *folder, Error *error);
// Adds each commit that `sources` lead to and `tips` do not, and sorts the list.
bool commits_find_unreached(const Commits *commits, const StringList *sources, const StringList *tips,
                            StringList *unreached, Error *error);
// Tells the person of the same commits.
bool commits_report_dropped(const Commits *commits, const StringList *sources, const StringList *tips, Error *error);
// Replaces the ID of a tag with that of its commit.
bool commits_peel(const Commits *commits, char **id, Error *error);
// Whether this supply adds the object file of `to` at the path.
bool commits_is_supplied(const RepoPath *path, Supply supply);
// What the file `shallow` must list once the objects of `to` have been added.
bool commits_merge_shallow(const RepoScan *scan, const GitFolder *repository, Buffer *text, Error *error);
void commits_close(Commits *commits);
