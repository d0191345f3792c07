// A history's folder is named after its project's path, so it is renamed when the project moves.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/fs/native.h"
#include "cli/snapshot/history.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"

static bool has_history(const char *project) {
    AUTO_FREE char *folder = history_folder(project);
    return tree_holds(folder, "history.json");
}

static bool is_running(const Operation *operation) {
    return operation->state == STATE_RUNNING;
}

bool history_check_move(const char *from, const char *to, Error *error) {
    if (!has_history(from))
        return true;
    if (has_history(to))
        return error_set(error, "both places have snapshots; see those of the new one with: sandvault snapshots -C %s",
                         to);
    AUTO_HISTORY History history = {0};
    if (!history_open(from, &history, error))
        return false;
    const Operation *running = history_newest(&history, is_running);
    if (running)
        return error_set(error, "session %s is still running; end it first: sandvault stop %s", running->id,
                         running->id);
    // The other host knows the project by its path.
    const Operation *away = history_newest(&history, operation_is_away);
    if (away)
        return error_set(error, "the changes of %s are still on another host; fetch or discard them at the old path",
                         away->id);
    return true;
}

static bool rename_folder(const char *from, const char *to, Error *error) {
    AUTO_HISTORY History locked = {0};
    if (!history_open(from, &locked, error))
        return false;
    AUTO_FREE char *folder = history_folder(to);
    // A command that only looked may have left a store there, with no history.
    if (!tree_remove(AT_FDCWD, folder, error))
        return false;
    if (rename(locked.store.path, folder) != 0)
        return error_errno(error, "cannot rename %s", locked.store.path);
    path_go_up(folder);
    AUTO_CLOSE int all = tree_open(AT_FDCWD, folder);
    if (!native_sync(all))
        return error_errno(error, "cannot write to %s", folder);
    return true;
}

bool history_move(const char *from, const char *to, Error *error) {
    if (has_history(from) && !has_history(to) && !rename_folder(from, to, error))
        return false;
    if (!has_history(to))
        return true;
    // It holds its project's path, which opening it corrects.
    AUTO_HISTORY History history = {0};
    if (!history_open(to, &history, error))
        return false;
    return history_save(&history, error);
}
