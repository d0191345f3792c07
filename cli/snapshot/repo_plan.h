// What the files behind repo_merge.h share.
#pragma once

#include "cli/snapshot/repo_commits.h"
#include "cli/snapshot/repo_refs.h"

typedef struct {
    GitFolder *folder;
    RefTable refs; // the first checkout's table also has the refs that all of them share
    const Ref *head;
    bool is_changed; // by the session
} Checkout;

typedef struct {
    RepoScan *scan;
    GitFolder *repository;
    Checkout *checkouts; // the repository's own is the first
    size_t count;
    Commits commits;
    StringList stashes[SIDE_COUNT]; // as refs_read_stash gives them
    RefUpdate update;
} RepoPlan;

// Adds the ID with which each line starts.
void plan_add_ids(const StringList *lines, StringList *ids);
// Once `commits` is open: gives it all that these IDs lead to, and that the project's refs and stashes do not.
bool plan_require(RepoPlan *plan, const StringList *wanted, Error *error);
// Once `commits` is open: fills `stashes`, if the session can have changed them.
bool plan_read_stashes(RepoPlan *plan, Error *error);
// After that: puts the merged list in the update.
bool plan_merge_stashes(RepoPlan *plan, Error *error);
// Once every ref has its result: adds a branch to the update for each commit that must not be left without a name.
bool plan_name_commits(RepoPlan *plan, Error *error);
// After that: tells the person which commits no ref leads to any longer.
bool plan_report_dropped(const RepoPlan *plan, Error *error);
