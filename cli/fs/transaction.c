#include "cli/fs/transaction.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>

#include "cli/fs/native.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"

static const int stopping_signals[] = {SIGINT, SIGTERM, SIGHUP};

static void defer_signals(Transaction *transaction) {
    if (transaction->defers_signals)
        return;
    sigemptyset(&transaction->deferred);
    for (size_t i = 0; i < COUNT_OF(stopping_signals); i++) {
        // One that is ignored, as under nohup, would become pending if it were blocked.
        struct sigaction action;
        if (sigaction(stopping_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&transaction->deferred, stopping_signals[i]);
    }
    transaction->defers_signals = pthread_sigmask(SIG_BLOCK, &transaction->deferred, &transaction->old_mask) == 0;
}

static void transaction_end(Transaction *transaction) {
    sync_set_free(&transaction->unsynced);
    if (transaction->defers_signals)
        pthread_sigmask(SIG_SETMASK, &transaction->old_mask, NULL);
}

static bool is_signalled(const Transaction *transaction) {
    sigset_t pending;
    if (!transaction->defers_signals || sigpending(&pending) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(stopping_signals); i++)
        if (sigismember(&pending, stopping_signals[i]) && sigismember(&transaction->deferred, stopping_signals[i]))
            return true;
    return false;
}

bool transaction_may_go_on(Transaction *transaction, Error *error) {
    defer_signals(transaction);
    if (is_signalled(transaction))
        return error_set(error, "interrupted");
    return true;
}

bool transaction_sync(Transaction *transaction, Error *error) {
    return sync_set_flush(&transaction->unsynced, error);
}

void transaction_require_acting(const Transaction *transaction) {
    if (!transaction->is_acting)
        abort();
}

static bool plan_and_check(const TransactionSteps *steps, void *job, Error *error) {
    if (steps->plan && !steps->plan(job, error))
        return false;
    if (steps->check)
        return steps->check(job, error);
    return true;
}

// No lock is held while the person decides, so anything may change, and the plan is made again.
static bool ask(const TransactionSteps *steps, void *job, const Arguments *arguments, Error *error) {
    if (!steps->question || !arguments || arguments_has(arguments, "yes"))
        return true;
    AUTO_FREE char *question = steps->question(job);
    if (!question)
        return true;
    if (steps->unlock)
        steps->unlock(job);
    if (!output_confirm(arguments, error, "%s", question))
        return false;
    return plan_and_check(steps, job, error);
}

static bool save(const TransactionSteps *steps, void *job, Transaction *transaction, Error *error) {
    if (!steps->save)
        return true;
    if (!steps->save(job, transaction, error))
        return false;
    return transaction_sync(transaction, error);
}

static bool carry_out(const TransactionSteps *steps, void *job, Transaction *transaction, Error *error) {
    if (!save(steps, job, transaction, error)) {
        sync_set_free(&transaction->unsynced);
        if (steps->abandon)
            steps->abandon(job);
        return false;
    }
    defer_signals(transaction);
    transaction->is_acting = true;
    if (steps->act && !steps->act(job, transaction, error))
        return false;
    if (!transaction_sync(transaction, error))
        return false;
    if (steps->record)
        return steps->record(job, error);
    return true;
}

bool transaction_run(const TransactionSteps *steps, void *job, const Arguments *arguments, Error *error) {
    if (!plan_and_check(steps, job, error))
        return false;
    if (!ask(steps, job, arguments, error))
        return false;
    AUTO(transaction_end) Transaction transaction = {0};
    bool is_done = carry_out(steps, job, &transaction, error);
    // The signal is about to end the program, so what was kept back under the locks must be said now.
    if (is_signalled(&transaction) && steps->unlock)
        steps->unlock(job);
    return is_done;
}

static bool refuse_mount(int folder, const char *name, const struct stat *status, void *path, Error *error) {
    if (S_ISDIR(status->st_mode) && native_is_mount_point(folder, name))
        return error_set(error, "something is mounted at %s in %s; unmount it first", name, (const char *)path);
    return true;
}

bool transaction_check_removable(const char *path, Error *error) {
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, path);
    if (folder < 0)
        return true;
    if (native_is_mount_point(AT_FDCWD, path))
        return error_set(error, "something is mounted at %s; unmount it first", path);
    if (tree_walk(folder, refuse_mount, (void *)path, error))
        return true;
    // What is nested too deep to look at can still be deleted.
    return error->code == ELOOP;
}

bool transaction_remove(Transaction *transaction, const char *path, Error *error) {
    transaction_require_acting(transaction);
    if (!tree_remove(AT_FDCWD, path, error))
        return false;
    AUTO_FREE char *above = string_copy(path);
    path_go_up(above);
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, above);
    if (folder >= 0)
        sync_set_add(&transaction->unsynced, folder);
    return true;
}

// A rename cannot replace a folder that holds something, so that one moves out of the way first.
static bool replace_in_two_steps(int folder, const char *draft, const char *name, const char *old_name, Error *error) {
    bool has_old = native_rename_new(folder, name, folder, old_name);
    if (!has_old && errno != ENOENT)
        return error_errno(error, "cannot replace %s", name);
    if (native_rename_new(folder, draft, folder, name))
        return true;
    error_errno(error, "cannot replace %s", name);
    transaction_recover(folder, name, old_name);
    return false;
}

bool transaction_replace(Transaction *transaction, int folder, const char *draft, const char *name,
                         const char *old_name, Error *error) {
    transaction_require_acting(transaction);
    bool is_exchanged = native_exchange(folder, draft, name);
    if (!is_exchanged && !replace_in_two_steps(folder, draft, name, old_name, error))
        return false;
    // The new name reaches the disk before the old tree begins to go.
    sync_set_add(&transaction->unsynced, folder);
    if (!transaction_sync(transaction, error))
        return false;
    return tree_remove(folder, is_exchanged ? draft : old_name, error);
}

bool transaction_recover(int folder, const char *name, const char *old_name) {
    if (native_rename_new(folder, old_name, folder, name))
        return true;
    return errno == ENOENT || errno == EEXIST;
}
