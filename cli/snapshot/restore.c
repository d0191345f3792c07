#include "cli/snapshot/restore.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/fs/copy.h"
#include "lib/base/draft.h"
#include "lib/base/path.h"

#define CHANGED "changed just now"
#define REFUSED "not yours to change"

typedef struct {
    ObjectStore *store;
    Merge *merge;
    const char *draft_name;
} Restore;

static bool read_link_target(ObjectStore *store, const Entry *link, Buffer *target, Error *error) {
    if (!objects_get(store, &link->hash, PATH_MAX - 1, target, error))
        return false;
    if (target->length == 0 || strlen(target->data) != target->length)
        return error_set(error, "the link has no valid target");
    return true;
}

static bool check_entry(ObjectStore *store, const Entry *entry, Error *error) {
    if (entry->omitted || entry_is_folder(entry))
        return true;
    if (entry->kind != ENTRY_LINK)
        return objects_copy_out(store, &entry->hash, -1, error);
    AUTO_BUFFER Buffer target = {0};
    return read_link_target(store, entry, &target, error);
}

bool restore_check(ObjectStore *store, Merge *merge, bool force, Error *error) {
    size_t damaged_backups = 0;
    for (MergeStep *step = merge->steps; step < merge->steps + merge->count; step++) {
        if (step->verdict != VERDICT_DO)
            continue;
        // What is there now may be overwritten only if the store can give it back. The store forgets an object that it
        // finds damaged, so all are checked, and the next run stores them all afresh.
        if (!check_entry(store, &step->now, error)) {
            if (error->code != OBJECT_DAMAGED)
                return error_wrap(error, "%s", step->path);
            damaged_backups++;
        }
        if (check_entry(store, &step->to, error))
            continue;
        if (!force)
            return error_set(error, "%s: %s. Nothing was changed; --force goes on without that file", step->path,
                             error->message);
        step->verdict = VERDICT_LOST;
        step->reason = "damaged";
    }
    merge_settle(merge);
    if (damaged_backups)
        return error_set(error,
                         "the stored copies of %zu files that would be replaced were damaged. Nothing "
                         "was changed; run this again, and they will be stored afresh",
                         damaged_backups);
    return true;
}

static void leave_alone(MergeStep *step, const char *reason) {
    step->verdict = VERDICT_CONFLICT;
    step->reason = reason;
}

// Leaves alone a step and those below it, except deletions that have been done already.
static void leave_all_alone(const Restore *restore, MergeStep *top, const char *reason) {
    for (MergeStep *step = top; step < restore->merge->steps + top->end; step++)
        if (step->verdict == VERDICT_DO && (step->now.kind || step->to.kind))
            leave_alone(step, reason);
}

// What another user owns, or is mounted on, would fail again on every run, and must not hold the rest up.
static bool is_refusal(int code) {
    return code == EACCES || code == EPERM || code == EBUSY;
}

// Whether the path still holds what the snapshot saw, so that replacing it loses nothing.
static bool is_unchanged(int folder, const MergeStep *step) {
    struct stat status;
    if (fstatat(folder, path_name(step->path), &status, AT_SYMLINK_NOFOLLOW) != 0)
        return !step->now.kind;
    Entry found = entry_from_status(&status);
    // Our own work moves a file's time of change: replacing another of its hard links, or opening it despite its mode.
    if (step->now.links > 1 || !(step->now.mode & S_IRUSR))
        found.changed = step->now.changed;
    return entry_same_status(&found, &step->now);
}

static bool write_draft(const Restore *restore, int folder, const Entry *entry, Draft *draft, Error *error) {
    if (entry->kind == ENTRY_LINK) {
        AUTO_BUFFER Buffer target = {0};
        if (!read_link_target(restore->store, entry, &target, error))
            return false;
        if (!draft_create_symlink(draft, folder, restore->draft_name, buffer_text(&target)))
            return error_errno(error, "cannot write");
        return true;
    }
    if (!draft_create(draft, folder, restore->draft_name, 0600))
        return error_errno(error, "cannot write");
    if (!objects_copy_out(restore->store, &entry->hash, draft->fd, error))
        return false;
    if (fchmod(draft->fd, entry->mode) != 0)
        return error_errno(error, "cannot write");
    if (!draft_close(draft))
        return error_errno(error, "cannot write");
    return true;
}

static bool put_file(const Restore *restore, int folder, MergeStep *step, Error *error) {
    AUTO_DRAFT Draft draft = {0};
    if (!write_draft(restore, folder, &step->to, &draft, error))
        return error_wrap(error, "%s", step->path);
    // Checked after the writing, which can take long, so that an edit has the least time to slip in unseen.
    if (!is_unchanged(folder, step)) {
        leave_alone(step, CHANGED);
        return true;
    }
    if (!draft_commit(&draft, path_name(step->path)))
        return error_errno(error, "%s: cannot write", step->path);
    return true;
}

static bool run_steps_below(const Restore *restore, int folder, const MergeStep *parent, Error *error);

// Runs the steps below a folder, and then gives it its mode, which might have forbidden them.
static bool work_in_folder(const Restore *restore, int parent, MergeStep *step, Error *error) {
    AUTO_OPENED Opened folder = {.fd = -1};
    bool is_open = opened_open(parent, path_name(step->path), S_IRWXU, &folder);
    if (!is_open && errno != ENOENT && errno != ELOOP)
        return error_errno(error, "cannot open %s", step->path);
    if (!is_open || !S_ISDIR(folder.status.st_mode)) {
        leave_all_alone(restore, step, CHANGED);
        return true;
    }
    if (!run_steps_below(restore, folder.fd, step, error))
        return false;
    if (step->verdict != VERDICT_DO || !entry_is_folder(&step->to))
        return true;
    folder.unlocked = false; // or closing it would put the old mode back
    if (fchmod(folder.fd, step->to.mode) == 0)
        return true;
    if (!is_refusal(errno))
        return error_errno(error, "cannot set the mode of %s", step->path);
    leave_alone(step, "its mode is " REFUSED);
    return true;
}

// A file that replaces a file does so by a rename, and a folder that replaces a folder is the same folder.
static bool needs_removal(const MergeStep *step) {
    if (step->verdict != VERDICT_DO || !step->now.kind)
        return false;
    return !step->to.kind || entry_is_folder(&step->now) != entry_is_folder(&step->to);
}

static bool remove_old(const Restore *restore, int folder, MergeStep *step, Error *error) {
    if (!needs_removal(step))
        return true;
    const char *name = path_name(step->path);
    bool is_folder = entry_is_folder(&step->now);
    if (is_folder && step->now.omitted) {
        // The snapshot could not look inside, so there are no steps below. Only --force makes this VERDICT_DO.
        if (!tree_remove(folder, name, error))
            return false;
    } else if (is_folder) {
        // Each file goes by its own step, so one that has appeared since stays, and keeps the folder.
        if (!work_in_folder(restore, folder, step, error))
            return false;
    } else if (!is_unchanged(folder, step)) {
        leave_all_alone(restore, step, CHANGED);
        return true;
    }
    if (unlinkat(folder, name, is_folder ? AT_REMOVEDIR : 0) == 0 || errno == ENOENT)
        step->now = (Entry){0};
    else if (errno == ENOTDIR)
        leave_alone(step, CHANGED);
    else if (errno == ENOTEMPTY || errno == EEXIST)
        leave_alone(step, "not empty");
    else
        return error_errno(error, "cannot remove %s", step->path);
    return true;
}

static bool create_new(const Restore *restore, int folder, MergeStep *step, Error *error) {
    if (step->verdict != VERDICT_DO) {
        if (step->has_work && entry_is_folder(&step->now))
            return work_in_folder(restore, folder, step, error);
        return true;
    }
    if (!step->to.kind)
        return true;
    if (!entry_is_folder(&step->to))
        return put_file(restore, folder, step, error);
    if (!step->now.kind && mkdirat(folder, path_name(step->path), S_IRWXU) != 0) {
        if (errno != EEXIST)
            return error_errno(error, "cannot make %s", step->path);
        // Where letter case is ignored, this may be a folder by another spelling, whose files were never judged.
        leave_all_alone(restore, step, CHANGED);
        return true;
    }
    return work_in_folder(restore, folder, step, error);
}

typedef bool StepAction(const Restore *restore, int folder, MergeStep *step, Error *error);

static bool act_on_children(const Restore *restore, int folder, const MergeStep *parent, StepAction *action,
                            Error *error) {
    MergeStep *steps = restore->merge->steps;
    for (size_t i = (size_t)(parent - steps) + 1; i < parent->end; i = steps[i].end) {
        if (action(restore, folder, &steps[i], error))
            continue;
        if (!is_refusal(error->code))
            return false;
        leave_all_alone(restore, &steps[i], REFUSED);
    }
    return true;
}

static bool run_steps_below(const Restore *restore, int folder, const MergeStep *parent, Error *error) {
    // Removals come first: they free space, and a name may differ from its successor only in letter case.
    if (!act_on_children(restore, folder, parent, remove_old, error))
        return false;
    return act_on_children(restore, folder, parent, create_new, error);
}

bool restore_run(ObjectStore *store, Merge *merge, int project, const char *draft, Error *error) {
    Restore restore = {.store = store, .merge = merge, .draft_name = draft};
    return work_in_folder(&restore, project, &merge->steps[0], error);
}
