// What the files that carry out a merge share: how far each step has come.
#pragma once

#include "cli/snapshot/cursor.h"
#include "cli/snapshot/restore.h"

#define CHANGED "changed just now"
#define REFUSED "not yours to change"

struct StepState {
    size_t anchor;    // the folder above it in which its draft is written
    char *draft;      // the draft's name, while there is one
    bool is_cleared;  // what was there has gone, or goes with a folder above it
    bool is_made;     // what `to` says is there, or comes with a folder above it
    bool came_along;  // the latter
    bool stays;       // a folder that is there from the first stage to the last
    bool is_source;   // of a move
    bool is_detoured; // the target of a move that waits aside for room
    Stage stalled_at; // of a unit: the earliest stage of which a step was left alone, or STAGE_COUNT
};

// Whether what is there is moved aside, and not deleted.
bool restore_sets_aside(const MergeStep *step);
// Whether the step writes a file or link from the store, and has yet to.
bool restore_writes_file(const Restore *restore, size_t index);
// Gives up on a step and those below it, but for what has been done already.
void restore_leave_alone(Restore *restore, size_t top, const char *reason);
// After a failure: if it concerns this step alone, leaves that alone and returns true.
bool restore_survive(Restore *restore, size_t step, const Error *error);
// Gives a step its draft.
bool restore_write_draft(Restore *restore, Cursor *cursor, size_t index, Error *error);
