// The refs of a repository or a worktree in a merge's three snapshots, side by side, however git has stored them. Git
// writes them in a scratch repository.
#pragma once

#include "cli/git/refs.h"
#include "cli/snapshot/repo_scan.h"

// A value is an object's ID, "ref: NAME" for a symbolic ref, or "" for none.
typedef struct {
    char *name;
    char *of[SIDE_COUNT];
    const char *result; // at first as it is now
    bool is_frozen;     // something that stays depends on its present value
} Ref;

// Start one as {0}.
typedef struct {
    Ref *items; // in order of name. HEAD is always among them.
    size_t count;
} RefTable;

// What is to be written. Start one as {0}.
typedef struct {
    Side base; // the snapshot whose refs are changed
    const RefTable *table;
    StringList branches; // "ID NAME", to create
    bool replaces_stash;
    StringList stash; // "ID MESSAGE", newest first
} RefUpdate;

bool refs_read(const RepoScan *scan, const GitFolder *folder, RefTable *table, Error *error);
// For a side that has the ref: fills the empty `stash` with a line "ID MESSAGE" for each, newest first. `objects` is a
// folder to borrow from. One whose commit is not there is left out, and all are if it is the newest. `is_whole` is then
// false. It may be NULL, which spares a run of git.
bool refs_read_stash(const RepoScan *scan, const GitFolder *repository, Side side, const char *objects,
                     StringList *stash, bool *is_whole, Error *error);
// Adds the files that must change to the scan's `written`. Starts no git if there is nothing to change.
bool refs_write(RepoScan *scan, const GitFolder *repository, const RefUpdate *update, const char *objects,
                Error *error);
// NULL if no snapshot has it.
Ref *refs_find(const RefTable *table, const char *name);
// Whether each worktree has its own, as with HEAD.
bool ref_is_private(const Ref *ref);
// Whether it only notes where a remote's branch was.
bool ref_is_fetched(const Ref *ref);
// By the session.
bool ref_is_changed(const Ref *ref);
// By the person.
bool ref_is_touched(const Ref *ref);
void refs_free(RefTable *table);
