#include "cli/snapshot/restore.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/fs/copy.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"

#define CHANGED "changed just now"
#define REFUSED "not yours to change"

typedef struct {
    ObjectStore *store;
    Merge *plan;
    const char *draft;
} Restore;

static bool read_target(ObjectStore *store, const Entry *link, Buffer *target, Error *error) {
    return objects_get(store, &link->hash, PATH_MAX - 1, target, error) &&
           ((target->length && strlen(target->data) == target->length) ||
            error_set(error, "the link has no valid target"));
}

static bool check_entry(ObjectStore *store, const Entry *entry, Error *error) {
    AUTO_BUFFER Buffer target = {0};
    if (entry->omitted || entry_is_folder(entry))
        return true;
    return entry->kind == ENTRY_LINK ? read_target(store, entry, &target, error)
                                     : objects_copy_out(store, &entry->hash, -1, error);
}

bool restore_check(ObjectStore *store, Merge *plan, bool force, Error *error) {
    size_t stale = 0;
    for (MergeStep *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (step->verdict != VERDICT_DO)
            continue;
        if (!check_entry(store, &step->now, error)) {
            if (error->code != OBJECT_DAMAGED)
                return error_wrap(error, "%s", step->path);
            stale++;
        }
        if (check_entry(store, &step->to, error))
            continue;
        if (!force)
            return error_set(error, "%s: %s. Nothing was changed; --force goes on without that file", step->path,
                             error->message);
        step->verdict = VERDICT_LOST;
        step->reason = "damaged";
    }
    merge_settle(plan);
    return stale == 0 || error_set(error,
                                   "the stored copies of %zu files that would be replaced were damaged. Nothing "
                                   "was changed; run this again, and they will be stored afresh",
                                   stale);
}

static bool leave_alone(MergeStep *step, const char *reason) {
    step->verdict = VERDICT_CONFLICT;
    step->reason = reason;
    return true;
}

// Leaves a step alone with all below it that is not yet removed.
static bool abandon(const Restore *restore, MergeStep *top, const char *reason) {
    for (MergeStep *step = top; step < restore->plan->steps + top->end; step++)
        if (step->verdict == VERDICT_DO && (step->now.kind || step->to.kind))
            leave_alone(step, reason);
    return true;
}

// What another user owns, or is mounted on, would fail again on every run, and must not hold the rest up.
static bool is_refusal(int code) {
    return code == EACCES || code == EPERM || code == EBUSY;
}

static bool is_as_planned(int folder, const MergeStep *step) {
    struct stat status;
    if (fstatat(folder, path_name(step->path), &status, AT_SYMLINK_NOFOLLOW) != 0)
        return !step->now.kind;
    Entry found = entry_from_status(&status);
    // Replacing one name of a file moves the time of change of its others, and so does opening it despite its mode.
    if (step->now.links > 1 || !(step->now.mode & S_IRUSR))
        found.changed = step->now.changed;
    return entry_same_status(&found, &step->now);
}

static bool write_draft(const Restore *restore, int folder, const Entry *entry, Error *error) {
    unlinkat(folder, restore->draft, 0);
    if (entry->kind == ENTRY_LINK) {
        AUTO_BUFFER Buffer target = {0};
        return read_target(restore->store, entry, &target, error) &&
               (symlinkat(buffer_text(&target), folder, restore->draft) == 0 || error_errno(error, "cannot write"));
    }
    AUTO_CLOSE int fd = openat(folder, restore->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(error, "cannot write");
    // A network file system may report a full disk only on closing.
    return objects_copy_out(restore->store, &entry->hash, fd, error) &&
           ((fchmod(fd, entry->mode) == 0 && close(descriptor_take(&fd)) == 0) || error_errno(error, "cannot write"));
}

static bool put_file(const Restore *restore, int folder, MergeStep *step, Error *error) {
    bool succeeded = write_draft(restore, folder, &step->to, error);
    if (succeeded && !is_as_planned(folder, step))
        leave_alone(step, CHANGED);
    else if (succeeded && renameat(folder, restore->draft, folder, path_name(step->path)) == 0)
        return true;
    else if (succeeded)
        succeeded = error_errno(error, "cannot write");
    unlinkat(folder, restore->draft, 0);
    return succeeded || error_wrap(error, "%s", step->path);
}

static bool run_below(const Restore *restore, int folder, const MergeStep *parent, Error *error);

static bool work_in_folder(const Restore *restore, int holder, MergeStep *step, Error *error) {
    AUTO_OPENED Opened folder = {.fd = -1};
    if (!opened_open(holder, path_name(step->path), S_IRWXU, &folder))
        return errno == ENOENT || errno == ELOOP ? abandon(restore, step, CHANGED)
                                                 : error_errno(error, "cannot open %s", step->path);
    if (!S_ISDIR(folder.status.st_mode))
        return abandon(restore, step, CHANGED);
    if (!run_below(restore, folder.fd, step, error))
        return false;
    if (step->verdict != VERDICT_DO || !entry_is_folder(&step->to))
        return true;
    folder.unlocked = false;
    return fchmod(folder.fd, step->to.mode) == 0 ||
           (is_refusal(errno) ? leave_alone(step, "its mode is " REFUSED)
                              : error_errno(error, "cannot set the mode of %s", step->path));
}

// Removes what stands at a step's path, unless a rename will replace it or it is a folder that stays.
static bool clear_way(const Restore *restore, int folder, MergeStep *step, Error *error) {
    const char *name = path_name(step->path);
    bool is_folder = entry_is_folder(&step->now);
    if (step->verdict != VERDICT_DO || !step->now.kind || (step->to.kind && is_folder == entry_is_folder(&step->to)))
        return true;
    if (is_folder &&
        !(step->now.omitted ? tree_remove(folder, name, error) : work_in_folder(restore, folder, step, error)))
        return false;
    if (!is_folder && !is_as_planned(folder, step))
        return abandon(restore, step, CHANGED);
    if (unlinkat(folder, name, is_folder ? AT_REMOVEDIR : 0) != 0 && errno != ENOENT)
        return errno == ENOTEMPTY || errno == EEXIST || errno == ENOTDIR
                   ? leave_alone(step, errno == ENOTDIR ? CHANGED : "not empty")
                   : error_errno(error, "cannot remove %s", step->path);
    step->now = (Entry){0};
    return true;
}

static bool build(const Restore *restore, int folder, MergeStep *step, Error *error) {
    if (step->verdict != VERDICT_DO)
        return !step->has_work || !entry_is_folder(&step->now) || work_in_folder(restore, folder, step, error);
    if (!entry_is_folder(&step->to))
        return !step->to.kind || put_file(restore, folder, step, error);
    // Where letter case is ignored, a folder by another spelling may be there, whose files were never judged.
    if (!step->now.kind && mkdirat(folder, path_name(step->path), S_IRWXU) != 0)
        return errno == EEXIST ? abandon(restore, step, CHANGED) : error_errno(error, "cannot make %s", step->path);
    return work_in_folder(restore, folder, step, error);
}

static bool pass_over(const Restore *restore, MergeStep *step, const Error *failure) {
    return is_refusal(failure->code) && abandon(restore, step, REFUSED);
}

// Removals come first: they free space, and a name may differ from its successor only in letter case.
static bool run_below(const Restore *restore, int folder, const MergeStep *parent, Error *error) {
    MergeStep *steps = restore->plan->steps;
    size_t first = (size_t)(parent - steps) + 1;
    for (size_t i = first; i < parent->end; i = steps[i].end)
        if (!clear_way(restore, folder, &steps[i], error) && !pass_over(restore, &steps[i], error))
            return false;
    for (size_t i = first; i < parent->end; i = steps[i].end)
        if (!build(restore, folder, &steps[i], error) && !pass_over(restore, &steps[i], error))
            return false;
    return true;
}

bool restore_run(ObjectStore *store, Merge *plan, int project, const char *draft, Error *error) {
    return work_in_folder(&(Restore){store, plan, draft}, project, &plan->steps[0], error);
}
