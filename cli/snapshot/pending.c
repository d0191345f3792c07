#include "cli/snapshot/pending.h"

#include <fcntl.h>
#include <stdlib.h>

#include "cli/fs/caller.h"
#include "cli/fs/copy.h"
#include "cli/fs/native.h"
#include "lib/base/descriptor.h"

static bool end_operation(History *history, Operation *operation, const Snapshot *after, Error *error) {
    AUTO_CHANGES ChangeList changes = {0};
    if (!changes_between(&history->store, &operation->before, after, &changes, error))
        return false;
    operation->after = *after;
    operation->state = changes.count ? STATE_PENDING : STATE_ENDED;
    operation->view = VIEW_NONE;
    return history_save(history, error);
}

bool pending_deliver(History *history, Operation *operation, ChangeList *changes, Error *error) {
    Snapshot after;
    if (!changes_patch(&history->store, &operation->before, changes, &after, error))
        return false;
    return end_operation(history, operation, &after, error);
}

static int make_folder(const char *path, const char *name, Error *error) {
    AUTO_FREE char *below = string_format("%s/%s", path, name);
    if (!caller_make_folders(below, error))
        return -1;
    int fd = tree_open(AT_FDCWD, below);
    if (fd < 0)
        error_errno(error, "cannot open %s", below);
    return fd;
}

// The view's top folder stands for the project's, so any other mode would read as a change.
static bool copy_mode(int project, int folder, Error *error) {
    struct stat status;
    if (fstat(project, &status) != 0)
        return error_errno(error, "cannot read the project's mode");
    native_plain_mode(project, &status.st_mode);
    if (fchmod(folder, status.st_mode & 07777) != 0)
        return error_errno(error, "cannot give the view the project's mode");
    return true;
}

bool pending_make_layers(const char *path, int project, Error *error) {
    AUTO_CLOSE int work = make_folder(path, VIEW_WORK, error);
    if (work < 0)
        return false;
    AUTO_CLOSE int upper = make_folder(path, VIEW_UPPER, error);
    if (upper < 0)
        return false;
    return copy_mode(project, upper, error);
}

bool pending_make_clone(const char *path, int project, Error *error) {
    AUTO_CLOSE int clone = make_folder(path, VIEW_TREE, error);
    if (clone < 0)
        return false;
    if (!copy_tree(project, clone, error))
        return false;
    return copy_mode(project, clone, error);
}

static bool walk_view(History *history, const Operation *operation, WalkMode mode, Snapshot *snapshot, Error *error) {
    AUTO_CLOSE int view = tree_open(AT_FDCWD, operation->view_path);
    if (view < 0)
        return error_errno(error, "cannot open the session's files in %s", operation->view_path);
    AUTO_OPENED Opened top = {.fd = -1};
    if (!opened_open(view, mode == WALK_UPPER ? VIEW_UPPER : VIEW_TREE, S_IRUSR | S_IXUSR, &top))
        return error_errno(error, "cannot open the session's files in %s", operation->view_path);
    WalkOptions options = {
        .mode = mode, .max_file_bytes = history->retention.max_file_bytes, .is_quiet = history->is_quiet};
    if (mode != WALK_UPPER)
        options.previous = operation->before;
    return walk_folder(&history->store, top.fd, &options, snapshot, NULL, error);
}

bool pending_start(History *history, Operation *operation, ViewKind kind, Error *error) {
    // The clone is what the session starts from, even if the project changed while it was being made.
    if (kind == VIEW_CLONE && !walk_view(history, operation, WALK_COPIED, &operation->before, error))
        return false;
    operation->view = kind;
    return history_save(history, error);
}

bool pending_read_view(History *history, const Operation *operation, Snapshot *snapshot, Error *error) {
    if (operation->view == VIEW_CLONE)
        return walk_view(history, operation, WALK_CHANGED, snapshot, error);
    Snapshot upper;
    if (!walk_view(history, operation, WALK_UPPER, &upper, error))
        return false;
    // All that the upper layer holds is a change.
    AUTO_CHANGES ChangeList changes = {0};
    if (!changes_between(&history->store, &(Snapshot){0}, &upper, &changes, error))
        return false;
    // Overlayfs marks a deletion with a device.
    for (size_t i = 0; i < changes.count; i++)
        if (changes.items[i].after.kind == ENTRY_SPECIAL)
            changes.items[i].after = (Entry){0};
    return changes_patch(&history->store, &operation->before, &changes, snapshot, error);
}

bool pending_collect(History *history, Operation *operation, Error *error) {
    Snapshot after;
    if (!pending_read_view(history, operation, &after, error))
        return false;
    // The view is the only copy of the changes until this has saved them.
    if (!end_operation(history, operation, &after, error))
        return false;
    if (!tree_remove(AT_FDCWD, operation->view_path, error))
        return false;
    memory_release(&operation->view_path);
    return true;
}
