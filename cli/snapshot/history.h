// A project's history: its store of snapshots, and its operations, one for each session, undo and apply. An open
// history locks other processes out, so keep it open only while working on it, and never through a session or a
// question.
#pragma once

#include <time.h>

#include "cli/snapshot/walk.h"

#define AUTO_HISTORY AUTO(history_close)

// How the name of a file starts while an undo or apply is writing it.
#define DRAFT_PREFIX ".sandvault-draft"

enum { OPERATION_ID_BYTES = 64 };

// The changes of an overlay or remote session are pending: they have not touched the project.
typedef enum { OPERATION_SESSION, OPERATION_OVERLAY, OPERATION_REMOTE, OPERATION_UNDO, OPERATION_APPLY } OperationKind;
typedef enum { STATE_RUNNING, STATE_INTERRUPTED, STATE_ENDED, STATE_PENDING, STATE_APPLIED } OperationState;
typedef enum { VIEW_NONE, VIEW_OVERLAYFS, VIEW_CLONE } ViewKind;
// Whether a session changed anything. What `git status` does to an index does not count.
typedef enum { EFFECT_UNKNOWN, EFFECT_NONE, EFFECT_SOME } Effect;

typedef struct {
    uint64_t number; // counts up, and never changes
    char id[OPERATION_ID_BYTES];
    OperationKind kind;
    OperationState state;
    time_t started;
    char *command;
    Snapshot before, after; // `after` is empty until it is known
    uint64_t subject;       // the job that an undo or apply is of
    uint64_t job;           // the number of the first part of its job, which is mostly its own. See job.h
    Snapshot plan;          // what an undo or apply is to make of `before`; empty once it has done so
    bool is_by_paths;       // an undo or apply of some paths only
    Effect effect;
    bool refills;  // an undo that found the project empty
    ViewKind view; // VIEW_NONE until `view_path` is ready, and once it has been collected
    char *view_path;
    StringList on_path; // of a session: the places in the project that were on PATH, as search_path_find gives them
} Operation;

typedef struct {
    uint64_t keep, max_bytes, max_file_bytes;
} Retention;

// Start one as `AUTO_HISTORY History history = {0}`.
typedef struct {
    ObjectStore store;
    char *project;
    Operation **operations; // oldest first
    size_t count;
    uint64_t last_number;
    Snapshot latest;
    Retention retention;
    uint64_t in_use;  // the number of an operation that pruning must spare, or 0
    bool lacked_room; // the latest snapshot was taken on a full disk
    bool is_quiet;    // shows progress only on a terminal
} History;

// `project` is a real path. A project that has no history gets one.
bool history_open(const char *project, History *history, Error *error);
// Reads the history in a folder with no lock, and no store. One that is missing is empty.
bool history_read(const char *folder, History *history, Error *error);
// Commits the store, then the operations, both to the disk itself.
bool history_save(History *history, Error *error);
void history_close(History *history);
// Where a project's history is, or would be.
char *history_folder(const char *project);
// The nearest project at or above `path` that has a history. NULL if there is none.
char *history_locate(const char *path);
// Adds every project that has a history.
void history_list(StringList *projects);
// The project that has the one ID that starts with `id`. `except` is a project to pass over, or NULL.
char *history_locate_id(const char *id, const char *except, Error *error);

// history_move.c: gives one project's history, if it has any, to another path. The first finds every reason to refuse.
bool history_check_move(const char *from, const char *to, Error *error);
bool history_move(const char *from, const char *to, Error *error);

// Snapshots the open folder of the project. An operation whose end was never seen is taken to end here. `report` may be
// NULL. Nothing is stored for good until history_save.
bool history_snapshot(History *history, int project, Snapshot *snapshot, WalkReport *report, Error *error);
// The same, but on a full disk it leaves files out, as tight.h says. Call it with nothing unsaved.
bool history_snapshot_anyhow(History *history, int project, Snapshot *snapshot, Error *error);
// Finds the effect of each session that has ended and has none yet. One that changed nothing is no longer pending.
void history_weigh(History *history);
// It has a random ID, which the caller may replace, and is STATE_INTERRUPTED until the caller says otherwise.
Operation *history_add(History *history, OperationKind kind, const char *command, const Snapshot *before);
// Makes an operation STATE_RUNNING for as long as the returned descriptor is open. -1 on failure.
int history_hold(History *history, Operation *operation, Error *error);
// Removes an operation's view too. Its objects go at the next pruning.
bool history_remove(History *history, Operation *operation, Error *error);
// By the start of its ID. Of several parts with one ID, the first.
Operation *history_find(const History *history, const char *id, Error *error);
// NULL if it has been removed.
Operation *history_find_number(const History *history, uint64_t number);
// The newest that `accepts`, or NULL.
Operation *history_newest(const History *history, bool (*accepts)(const Operation *operation));

// Whether it is a session that changed nothing, and that no undo has used to refill an emptied project.
bool history_is_idle(const History *history, const Operation *operation);

// Whether its changes were made away from the project.
bool operation_is_deferred(const Operation *operation);
// Whether it stands for work that is nowhere else, or is still going on.
bool operation_is_needed(const Operation *operation);
// Whether its changes are still on another host.
bool operation_is_away(const Operation *operation);
// The name of the folder into which an undo or apply moves things aside.
char *operation_label(const Operation *operation);
const char *operation_kind_name(const Operation *operation);
const char *operation_state_name(const Operation *operation);
