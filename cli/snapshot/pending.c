#include "cli/snapshot/pending.h"

#include <fcntl.h>
#include <stdlib.h>

#include "cli/fs/aside.h"
#include "cli/fs/caller.h"
#include "cli/fs/copy.h"
#include "cli/fs/native.h"
#include "cli/snapshot/reserve.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"

static bool end_operation(History *history, Operation *operation, const Snapshot *after, Error *error) {
    operation->after = *after;
    operation->state = STATE_PENDING;
    operation->view = VIEW_NONE;
    // This ends it at once if it changed nothing.
    history_weigh(history);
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

// One collection. The view is the only copy of the changes until they have been saved.
typedef struct {
    History *history;
    Operation *operation;
    Snapshot after;
    bool is_incomplete; // the view has files of the session's that could not be read
} Collection;

static Visit note_unread(void *is_incomplete, const char *path, size_t depth, const Entry *entries, Error *error) {
    const Entry *before = &entries[0], *after = &entries[1];
    if (after->omitted == OMITTED_UNREADABLE || after->omitted == OMITTED_DEEP)
        *(bool *)is_incomplete |= after->omitted != before->omitted;
    return changes_lie_below(before, after) ? VISIT_ENTER : VISIT_SKIP;
}

static bool read_with_reserve(Collection *collection, Error *error) {
    History *history = collection->history;
    if (pending_read_view(history, collection->operation, &collection->after, error))
        return true;
    if (!reserve_would_help(error) || !reserve_release())
        return false;
    if (!objects_roll_back(&history->store, error))
        return false;
    return pending_read_view(history, collection->operation, &collection->after, error);
}

static bool save_view(void *job, Transaction *transaction, Error *error) {
    Collection *collection = job;
    if (!read_with_reserve(collection, error))
        return false;
    Snapshot ends[] = {collection->operation->before, collection->after};
    if (!snapshot_visit(&collection->history->store, ends, 2, note_unread, &collection->is_incomplete, error))
        return false;
    return end_operation(collection->history, collection->operation, &collection->after, error);
}

static bool set_view_aside(const Collection *collection, Transaction *transaction, Error *error) {
    const Operation *operation = collection->operation;
    AUTO_CLOSE int views = caller_open_state("views", error);
    if (views < 0)
        return false;
    AUTO_FREE char *label = operation_label(operation);
    AUTO(aside_free) Aside aside = {.project = collection->history->project, .label = label};
    if (!aside_put(&aside, transaction, views, path_name(operation->view_path), "view"))
        return error_errno(error, "cannot move %s aside", operation->view_path);
    output_notice("some of the session's files are unreadable or nested too deep to be applied; they are in %s",
                  aside.moved.items[0]);
    return true;
}

static bool unlock_entry(int folder, const char *name, const struct stat *status, void *context, Error *error) {
    platform_unlock(folder, name);
    return true;
}

void pending_unlock_view(const char *path) {
    // Linux has no such locks, and is spared the walk.
    if (!path || native_can_mount())
        return;
    AUTO_CLOSE int view = tree_open(AT_FDCWD, path);
    tree_walk(view, unlock_entry, NULL, &(Error){0});
}

static bool remove_view(void *job, Transaction *transaction, Error *error) {
    const Collection *collection = job;
    pending_unlock_view(collection->operation->view_path);
    bool is_gone = collection->is_incomplete ? set_view_aside(collection, transaction, error)
                                             : transaction_remove(transaction, collection->operation->view_path, error);
    if (is_gone)
        memory_release(&collection->operation->view_path);
    return is_gone;
}

bool pending_collect(History *history, Operation *operation, Error *error) {
    static const TransactionSteps steps = {.save = save_view, .act = remove_view};
    Collection collection = {.history = history, .operation = operation};
    return transaction_run(&steps, &collection, NULL, error);
}
