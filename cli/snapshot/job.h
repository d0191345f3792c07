// A job is one undo or apply, however many runs it took: by paths, with --flagged later, or again after a kill. Each
// run is an operation, called a part, and the parts share an ID. Every other operation is a job of one part.
#pragma once

#include "cli/snapshot/history.h"
#include "cli/snapshot/merge.h"

// The newest part of the job that has this number, or NULL.
Operation *job_last_part(const History *history, uint64_t job);
// The newest part of the newest job that undid or applied `subject`, or NULL.
Operation *job_find_of(const History *history, uint64_t subject);
// The same, if another run is to be a part of that job: it has not been undone.
Operation *job_find_open(const History *history, uint64_t subject);
// A new part: of the open job on `subject`, or of a new one.
Operation *job_add_part(History *history, OperationKind kind, const Operation *subject, const Snapshot *before);
// Two snapshots that differ by just what the job did, and not by what anyone did between its parts. They may be new
// objects, which last only while the store is open. Every part must have its `after`. Of `request`, only the
// project, the draft and the ID are read.
bool job_snapshots(History *history, uint64_t job, const MergeRequest *request, Snapshot *before, Snapshot *after,
                   Error *error);
