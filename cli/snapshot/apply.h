// What `undo` and `apply` share: a transaction that takes a snapshot, computes a merge, shows it, and restores the
// files. It enters itself in the history as a part of a job, so that it can be undone in turn.
#pragma once

#include "cli/snapshot/history.h"
#include "cli/ui/command.h"

// `kind` is OPERATION_UNDO or OPERATION_APPLY. `history` is closed while the person is asked, so `subject` is the
// number of a job. Returns an exit status, which is 1 if there were conflicts, or COMMAND_FAILED.
int apply_run(const Arguments *arguments, History *history, OperationKind kind, uint64_t subject, Error *error);
