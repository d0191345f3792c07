// The one rule for a command that deletes or overwrites anything. It is a table of steps, which run in this order:
//
//   plan     Takes the locks, and works out all that is to be done. Changes nothing.
//   check    Finds every reason to refuse. Changes nothing.
//   question If there is one, `unlock` lets go of the locks, the person is asked, and plan and check run again.
//   save     Only adds: copies of what will be replaced, and the new files under names of their own. If it fails,
//            `abandon` takes away what it added. So up to here, a command that stops has changed nothing.
//   act      Renames and deletes, once all that was saved is on the disk. Ctrl-C waits for it. If it is cut short all
//            the same, running the command again finishes it.
//   record   Notes that it is done, once all that `act` did is on the disk.
//
// What cannot be given back is moved aside (aside.h) or left, unless the question named it. The functions that delete
// or replace take a Transaction, which only `save` and `act` are given, and they end the program outside `act`.
#pragma once

#include <signal.h>

#include "cli/fs/sync_set.h"
#include "cli/ui/command.h"

typedef struct {
    bool is_acting;
    SyncSet unsynced; // add what `save` and `act` write
    bool defers_signals;
    sigset_t deferred, old_mask;
} Transaction;

// Any may be NULL.
typedef struct {
    bool (*plan)(void *job, Error *error);
    bool (*check)(void *job, Error *error);
    char *(*question)(void *job); // NULL if there is no need to ask
    void (*unlock)(void *job);
    bool (*save)(void *job, Transaction *transaction, Error *error);
    void (*abandon)(void *job);
    bool (*act)(void *job, Transaction *transaction, Error *error);
    bool (*record)(void *job, Error *error);
} TransactionSteps;

// `arguments` says whether --yes was given. It is NULL where nobody is to be asked.
bool transaction_run(const TransactionSteps *steps, void *job, const Arguments *arguments, Error *error);

// For a long `save` that must clear up after Ctrl-C: call this between its parts. It fails once a signal has come, and
// the signal then takes effect after `abandon`.
bool transaction_may_go_on(Transaction *transaction, Error *error);
// Waits until all that was written so far is on the disk, for an `act` whose later steps depend on its earlier ones.
bool transaction_sync(Transaction *transaction, Error *error);
// Ends the program unless `act` is running.
void transaction_require_acting(const Transaction *transaction);

// For `check`: fails if something is mounted at or below `path`, which would stop its deletion half way.
bool transaction_check_removable(const char *path, Error *error);
// Deletes a file or tree at an absolute path. One that is missing is no error.
bool transaction_remove(Transaction *transaction, const char *path, Error *error);
// Puts the finished tree `draft` in the place of `name`, and deletes what had that name. Where the file system can
// exchange two names, `name` is never missing. Elsewhere a crash may leave the old tree as `old_name`: see
// transaction_recover.
bool transaction_replace(Transaction *transaction, int folder, const char *draft, const char *name,
                         const char *old_name, Error *error);
// After a crash in transaction_replace: gives the old tree its name back if nothing has that name. Sets errno when it
// returns false.
bool transaction_recover(int folder, const char *name, const char *old_name);
