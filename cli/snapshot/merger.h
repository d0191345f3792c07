// What the files of the merge share. merge.c goes through the three snapshots and judges each ordinary path. The others
// each judge one kind of path that needs more than that.
#pragma once

#include "cli/snapshot/merge.h"
#include "cli/snapshot/writers.h"

enum { FROM, TO, NOW, SIDES };

// Something that no snapshot holds, and that now lies elsewhere than in `to`.
typedef struct {
    char *target, *source; // its path in `to`, and in `now`
    Entry entry;           // in `to`
    bool is_inner;         // the target lies within a rebuildable folder
    size_t target_step, source_step;
} Move;

typedef struct {
    Move *items; // in byte order of their targets
    Move **by_source;
    size_t count;
} Moves;

// A folder that is being visited.
typedef struct {
    size_t step;
    bool is_taken_whole; // it or a folder above is moved or set aside, so what it now holds gets no verdict
    bool is_refilled;    // even so, what `to` says is made there afterwards
    size_t database;     // the one that it is, or lies in
    DatabaseFiles files;
    size_t *numbers; // for each of `files` that is a main file, its database, once that has a step
} Level;

typedef struct {
    ObjectStore *store;
    const MergeRequest *request;
    Merge *merge;
    Level levels[TREE_MAX_DEPTH + 2]; // by depth
    bool *matched;                    // for each requested path, whether a change lies there
    Moves moves;
    Writers writers;
    RiskJudge *judge;
} Merger;

// merge.c
void step_set_verdict(MergeStep *step, Verdict verdict, const char *reason);
// Whether a changed path was asked for. Notes each requested path that covers it.
bool merger_match(const Merger *merger, const char *path);
// Whether the path already is what the step would make it.
bool merger_is_done(const Merger *merger, const MergeStep *step);
// Whether nobody else has changed the path since `from`.
bool merger_is_untouched(const Merger *merger, const MergeStep *step);
// Whether the step is in a rebuildable folder that was there before, in which the undo of a session changes nothing.
bool merger_is_beyond_undo(const Merger *merger, const MergeStep *step);
// Gives a verdict to a step that has something to do. `conflict` says how someone else has changed it, or is NULL.
void merger_decide(const Merger *merger, MergeStep *step, const char *conflict);
const char *step_describe_conflict(const MergeStep *step);
// Says which process is writing what is at the path now. NULL if none is. The merge owns the text.
const char *merger_find_writer(Merger *merger, const MergeStep *step);

// merge_settle.c
// Ties two steps together, and with them all that either is tied to.
void merge_tie(Merge *merge, size_t first, size_t second);
// Takes the verdicts from tied steps of which none was asked for.
void merge_drop_unrequested(Merge *merge);
// Takes `text` over, and returns it for use as a reason.
const char *merge_keep_text(Merge *merge, char *text);

// merge_mounts.c
// Overrules the verdicts of steps at and below mounts, once all have been judged.
void mounts_overrule(const MergeRequest *request, Merge *merge);

// merge_moves.c
bool moves_find(Merger *merger, Error *error);
// Whether the path is an end of a move, or a folder above the source of one.
bool moves_touch(const Moves *moves, const char *path);
// These judge the level's step if it is an end of a move, if `to` lies aside, or if it is a rebuildable folder that
// goes. They then set `is_judged`.
bool moves_judge(Merger *merger, Level *level, Error *error);
bool moves_judge_rebuildable(Merger *merger, Level *level, Error *error);
// Joins the two ends of each move, once all steps are known.
bool moves_join(Merger *merger, Error *error);
void moves_free(Moves *moves);

// merge_databases.c
// Finds the databases in a folder that is about to be entered.
bool databases_enter(Merger *merger, Level *level, const Entry *entries, Error *error);
// Whether a name in that folder belongs to one.
bool databases_claim(const Level *folder, const char *path, const Entry *entries);
// Makes the newest step a member of the database that claims it.
void databases_add_member(Merger *merger, Level *folder);
// Judges each database as a whole, once all steps are known.
void databases_judge(Merger *merger);
