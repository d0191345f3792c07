// The snapshots around one session. The history is closed in between, so other sessions can come and go.
#pragma once

#include "cli/snapshot/history.h"

typedef struct {
    const char *id, *command;
    const char *project; // a real path
    ViewKind view;
    bool is_quiet; // says only what is a warning
} CaptureRequest;

// All zero until it has begun.
typedef struct {
    char *project, *view_path;
    int folder;
    int hold;        // the lock that shows the session to be running
    uint64_t number; // of its operation, until that has ended
    bool is_quiet;
    WalkReport report;
} Capture;

// Takes the first snapshot, and makes the view if there is to be one.
bool capture_begin(Capture *capture, const CaptureRequest *request, Error *error);
// Tells the person what the snapshot cannot bring back.
void capture_warn(const Capture *capture);
// Takes the second snapshot or collects the view, prints the summary, and prunes. A failure is reported, and leaves
// the operation as a crash would.
void capture_end(Capture *capture);
// The pruning and the summary alone, for an operation that has ended. The history is then only for reading.
void capture_conclude(History *history, const Operation *operation, bool is_quiet);
// One that has not ended is of a session that never started, and its operation is removed.
void capture_free(Capture *capture);
