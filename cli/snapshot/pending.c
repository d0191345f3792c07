#include "cli/snapshot/pending.h"

#include <fcntl.h>
#include <stdlib.h>

#include "cli/fs/caller.h"
#include "cli/fs/copy.h"
#include "cli/fs/native.h"
#include "lib/base/descriptor.h"

static bool end_record(History *history, Operation *record, const Snapshot *after, Error *error) {
    AUTO_CHANGES ChangeList changes = {0};
    if (!changes_between(&history->store, &record->before, after, &changes, error))
        return false;
    record->after = *after;
    record->state = changes.count ? STATE_PENDING : STATE_ENDED;
    record->view = VIEW_NONE;
    return history_save(history, error);
}

bool pending_deliver(History *history, Operation *record, ChangeList *changes, Error *error) {
    Snapshot after;
    return changes_patch(&history->store, &record->before, changes, &after, error) &&
           end_record(history, record, &after, error);
}

static int make_folder(const char *path, const char *name, Error *error) {
    AUTO_FREE char *below = string_format("%s/%s", path, name);
    int fd = caller_make_folders(below, error) ? open(below, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -2;
    if (fd == -1)
        error_errno(error, "cannot open %s", below);
    return fd < 0 ? -1 : fd;
}

static bool copy_mode(int project, int folder, Error *error) {
    struct stat status;
    if (fstat(project, &status) != 0)
        return error_errno(error, "cannot read the project's mode");
    native_plain_mode(project, &status.st_mode);
    return fchmod(folder, status.st_mode & 07777) == 0 || error_errno(error, "cannot give the view the project's mode");
}

bool pending_make_layers(const char *path, int project, Error *error) {
    AUTO_CLOSE int work = make_folder(path, VIEW_WORK, error);
    AUTO_CLOSE int upper = work < 0 ? -1 : make_folder(path, VIEW_UPPER, error);
    return upper >= 0 && copy_mode(project, upper, error);
}

bool pending_make_clone(const char *path, int project, Error *error) {
    AUTO_CLOSE int tree = make_folder(path, VIEW_TREE, error);
    return tree >= 0 && copy_tree(project, tree, error) && copy_mode(project, tree, error);
}

static bool walk_view(History *history, const Operation *record, WalkMode mode, Snapshot *tree, Error *error) {
    AUTO_CLOSE int view = open(record->view_path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_OPENED Opened top = {.fd = -1};
    if (view < 0 || !opened_open(view, mode == WALK_UPPER ? VIEW_UPPER : VIEW_TREE, S_IRUSR | S_IXUSR, &top))
        return error_errno(error, "cannot open the session's files in %s", record->view_path);
    WalkOptions options = {
        .mode = mode, .max_file_bytes = history->retention.max_file_bytes, .is_quiet = history->is_quiet};
    if (mode != WALK_UPPER)
        options.previous = record->before;
    return walk_folder(&history->store, top.fd, &options, tree, NULL, error);
}

bool pending_start(History *history, Operation *record, ViewKind kind, Error *error) {
    // The clone is what the session starts from, even if the project changed while it was being made.
    if (kind == VIEW_CLONE && !walk_view(history, record, WALK_COPIED, &record->before, error))
        return false;
    record->view = kind;
    return history_save(history, error);
}

bool pending_read_view(History *history, const Operation *record, Snapshot *tree, Error *error) {
    if (record->view == VIEW_CLONE)
        return walk_view(history, record, WALK_CHANGED, tree, error);
    Snapshot upper;
    AUTO_CHANGES ChangeList changes = {0};
    if (!walk_view(history, record, WALK_UPPER, &upper, error) ||
        !changes_between(&history->store, &(Snapshot){0}, &upper, &changes, error))
        return false;
    // Overlayfs marks a deletion with a device.
    for (size_t i = 0; i < changes.count; i++)
        if (changes.items[i].after.kind == ENTRY_SPECIAL)
            changes.items[i].after = (Entry){0};
    return changes_patch(&history->store, &record->before, &changes, tree, error);
}

bool pending_collect(History *history, Operation *record, Error *error) {
    Snapshot after;
    if (!pending_read_view(history, record, &after, error) || !end_record(history, record, &after, error) ||
        !tree_remove(AT_FDCWD, record->view_path, error))
        return false;
    free(TAKE(record->view_path));
    return true;
}
