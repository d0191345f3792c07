#include "cli/snapshot/forget.h"

#include <unistd.h>

#include "cli/fs/caller.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { RECORDING_TIMEOUT_MS = 30000 };

static bool check_not_needed(const History *history, const Operation *operation, Error *error) {
    if (!operation_is_needed(operation))
        return true;
    if (operation->state == STATE_RUNNING)
        return error_set(error, "session %s is still running; end it first: sandvault stop %s", operation->id,
                         operation->id);
    return error_set(error, "session %s of %s has changes that are in its snapshot alone; apply or discard them first",
                     operation->id, history->project);
}

static bool explain_unreadable(Error *error) {
    return error_wrap(error, "cannot tell whether changes are pending");
}

bool forget_check(const char *project, History *history, Error *error) {
    AUTO_FREE char *folder = history_folder(project);
    if (access(folder, F_OK) != 0 && errno == ENOENT)
        return true;
    if (!history_open(project, history, error))
        return explain_unreadable(error);
    history_weigh(history);
    for (size_t i = history->count; i-- > 0;) {
        const Operation *operation = history->operations[i];
        if (!check_not_needed(history, operation, error))
            return false;
        if (operation->view_path && !transaction_check_removable(operation->view_path, error))
            return false;
    }
    return transaction_check_removable(folder, error);
}

static bool is_running(const Operation *operation) {
    return operation->state == STATE_RUNNING;
}

// A session that has been stopped still has to record what it changed.
static bool open_once_recorded(const char *project, bool waits, History *history, Error *error) {
    for (int64_t deadline = clock_now_ms() + RECORDING_TIMEOUT_MS;; clock_sleep_ms(20)) {
        if (!history_open(project, history, error))
            return false;
        if (!waits || !history_newest(history, is_running) || clock_now_ms() >= deadline)
            return true;
        history_close(history);
    }
}

static bool check_folder(const char *folder, bool are_stopped, Error *error) {
    AUTO_HISTORY History named = {0};
    if (!history_read(folder, &named, error))
        return error->code == ENOTDIR || explain_unreadable(error);
    // A mirror's ledger has nothing pending, and mirrors_remove goes by it.
    if (!named.project || text_ends_with(named.project, LEDGER_SUFFIX))
        return true;
    AUTO_HISTORY History history = {0};
    if (!open_once_recorded(named.project, are_stopped, &history, error))
        return explain_unreadable(error);
    for (size_t i = history.count; i-- > 0;) {
        const Operation *operation = history.operations[i];
        bool may_run = !are_stopped || !operation_is_deferred(operation);
        if (is_running(operation) && may_run)
            continue;
        if (!check_not_needed(&history, operation, error))
            return false;
    }
    return true;
}

bool forget_check_all(bool are_stopped, Error *error) {
    AUTO_FREE char *all = path_join(caller_state_folder(), "snapshots");
    AUTO_FOLDER DIR *folders = opendir(all);
    if (!folders && errno != ENOENT) {
        error_errno(error, "cannot open %s", all);
        return explain_unreadable(error);
    }
    for (const char *name = NULL; (name = folder_next(folders));) {
        AUTO_FREE char *folder = path_join(all, name);
        if (!check_folder(folder, are_stopped, error))
            return false;
    }
    return true;
}

bool forget_history(History *history, Transaction *transaction, Error *error) {
    if (!history->project)
        return true;
    // One at a time, since each may have a view, which lies outside the history's folder.
    while (history->count)
        if (!history_remove(history, history->operations[history->count - 1], error))
            return false;
    // This file goes first, so that no history is left that names objects which have gone.
    AUTO_FREE char *list = path_join(history->store.path, "history.json");
    if (!transaction_remove(transaction, list, error))
        return false;
    if (!transaction_remove(transaction, history->store.path, error))
        return false;
    history_close(history);
    return true;
}
