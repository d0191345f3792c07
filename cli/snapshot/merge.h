// A three-way merge: the steps that bring the changes between two snapshots, `from` and `to`, into the project as it is
// `now`. An apply goes from a session's start to its end, and an undo the other way. What is already as it should be
// needs no step, so a merge that was cut short is finished by computing it again. restore.h carries out the steps.
#pragma once

#include "cli/fs/aside.h"
#include "cli/snapshot/database.h"
#include "cli/snapshot/risk_judge.h"
#include "lib/base/json.h"

#define AUTO_MERGE AUTO(merge_free)

typedef enum {
    VERDICT_NONE,     // nothing to do, or not asked for
    VERDICT_DO,       // make the path what `to` says
    VERDICT_CONFLICT, // someone else has changed it too
    VERDICT_HELD,     // it could run code outside
    VERDICT_KEPT,     // removing it would lose something
    VERDICT_LOST,     // the snapshot does not have it
    VERDICT_SPARED,   // the changes only seem to be about it, as with a mount
    VERDICT_COUNT,
} Verdict;

// Each folder comes before what it holds, and every folder above a step is a step. The top is the first.
typedef struct {
    char *path;
    Entry from, to, now;
    Verdict verdict;
    const char *reason;
    size_t parent, end; // `end` is one past the last step below this one
    size_t rebuildable; // the outermost rebuildable folder that this is or lies in; 0 for none
    size_t repository;  // likewise for the innermost .git, or a bare repository
    size_t mount;       // likewise for a mount whose files are not judged as others are
    size_t database;    // one more than its index in `databases`; 0 for none
    size_t next_member; // another step of that database; 0 after the last
    DatabaseRole role;
    size_t tie;    // steps that are tied are all done, or none is
    Omission lost; // at an end of a move, why not all that used to be there comes back
    // A move: the step whose `now` is renamed to this path, with all that it holds, in place of writing `to`; 0 for
    // none. Give both VERDICT_DO. No step below this one is carried out. At and below the source there is nothing left
    // to delete, and what `to` says there is still made. If the move cannot be done, the source stays.
    size_t source;
    size_t target; // the other way: at a move's source, the step that it goes to
    bool is_tied, is_requested;
    bool is_judged;   // by the rules for moves, so the usual ones do not apply
    bool sets_aside;  // `now` is moved aside whole, and not deleted. What merge_is_final says always is
    bool comes_back;  // `to` lies aside since an earlier undo or apply, and is moved back whole
    bool is_occupied; // a folder that will still hold something
    bool has_work;    // this, or a step below it, is VERDICT_DO
} MergeStep;

typedef struct {
    Snapshot from, to, now;
    int project;             // the open folder that `now` is a snapshot of
    const StringList *paths; // only at and below these; all if it is empty
    const char *draft;       // how the name of a file starts while it is being written
    bool is_apply;           // the changes are an agent's, and not the caller's own files coming back
    bool is_overlay;         // they were made in a view of the project
    bool is_resumed;         // an earlier attempt was cut short
    bool undoes_merge;       // the changes are those of an undo or apply, and are being taken back
    bool force, takes_flagged;
    const Aside *aside; // where what earlier merges set aside may be found; may be NULL
    const char *id; // of the operation, for the names of branches; NULL if repositories are just files, as in a mirror
    RiskSetting setting;      // for judging what an apply holds back
    const StringList *vetted; // sorted; nothing at or below these paths is held back. May be NULL
} MergeRequest;

typedef struct {
    const char *path, *kind;
    size_t first_member; // a step
} MergeDatabase;

// What repos.h decides before the merge of files.
typedef struct {
    StringList notes, conflicts; // lines for the person
    StringList paths;            // the request's, and each repository of which they name a part
    StringList matched;          // those of them at which a repository was changed
    json_t *repositories;        // their paths, as a set
} RepoReport;

// Start one as `AUTO_MERGE Merge merge = {0}`.
typedef struct {
    MergeStep *steps;
    size_t count;
    MergeDatabase *databases;
    size_t database_count;
    StringList texts; // the reasons and paths that were made for this merge
    RepoReport repos;
} Merge;

bool merge_compute(ObjectStore *store, const MergeRequest *request, Merge *merge, Error *error);
// Works out again what follows for folders and for tied steps, after verdicts have been changed.
void merge_settle(Merge *merge);
size_t merge_count(const Merge *merge, Verdict verdict);
// Whether the step replaces or removes contents that no snapshot has and no tool can rebuild.
bool merge_is_final(const MergeStep *step);
void merge_free(Merge *merge);
