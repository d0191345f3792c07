// Deleting a project's whole history, as two steps of a transaction.
#pragma once

#include "cli/fs/transaction.h"
#include "cli/snapshot/history.h"

// Ends the path by which the ledger of a remote mirror is known as a history.
#define LEDGER_SUFFIX ".ledger"

// Opens a project's history, if it has one, and checks that deleting it would lose no work that is nowhere else.
bool forget_check(const char *project, History *history, Error *error);
// The same check for every history of the caller's. A session that is running passes unless `are_stopped`.
bool forget_check_all(bool are_stopped, Error *error);
// Deletes a history that has passed that check, and closes it.
bool forget_history(History *history, Transaction *transaction, Error *error);
