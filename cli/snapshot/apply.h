// What `undo` and `apply` share: snapshot, plan, show, ask, check, restore, and record it so that it can be undone.
#pragma once

#include "cli/snapshot/history.h"
#include "cli/ui/command.h"

// `kind` is OPERATION_UNDO or OPERATION_APPLY. `history` is closed while the person is asked, so `subject` is the
// number of a record. Returns an exit status, which is 1 if there were conflicts, or COMMAND_FAILED.
int apply_run(const Arguments *arguments, History *history, OperationKind kind, uint64_t subject, Error *error);
