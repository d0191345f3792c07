#include "helper/root/shares.h"

#include <string.h>
#include <sys/stat.h>

#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"

bool share_locate(int fd, char path[PATH_MAX], Error *error) {
    struct stat opened;
    if (fstat(fd, &opened) != 0)
        return error_errno(error, "cannot examine a shared path");
    if (!platform_descriptor_path(fd, path))
        return error_errno(error, "cannot tell where a shared path is");
    // The kernel's answer is only a name. It leads elsewhere if the file was deleted, or if the caller opened it in a
    // mount namespace of their own, where any file can be given any path.
    struct stat named;
    bool exists = lstat(path, &named) == 0;
    if (!exists || opened.st_dev != named.st_dev || opened.st_ino != named.st_ino)
        return error_set(error, "a shared path was deleted, or is not where the helper's view of the disk has it");
    if (!S_ISDIR(opened.st_mode) && !S_ISREG(opened.st_mode))
        return error_set(error, "cannot share %s: only files and folders can be shared", path);
    // Opening with O_PATH needs no right to the file, and so proves none.
    if (!platform_descriptor_can_read(fd))
        return error_set(error, "cannot share %s: it is not open for reading", path);
    return true;
}

// Never shared, nor is anything in them or around them: every project's home and shared folder, sandvault's settings,
// state, logs and sockets, and /proc, /sys and /dev.
static bool check_not_reserved(const Settings *settings, const char *path, Error *error) {
    AUTO_FREE char *homes = string_format("%s/homes", settings->volume);
    AUTO_FREE char *shared_folders = string_format("%s/shared", settings->volume);
    const char *const reserved[] = {homes, shared_folders, LAYOUT_RESERVED_PATHS};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (path_overlaps(path, reserved[i]))
            return error_set(error, "cannot share %s: it overlaps %s; share a narrower folder", path, reserved[i]);
    return true;
}

bool share_check(const Monitor *monitor, const Share *share, bool must_own, Error *error) {
    char path[PATH_MAX];
    if (!share_locate(share->fd, path, error))
        return false;
    // The policy was applied to the claimed path, and the share appears there inside.
    if (strcmp(path, share->path) != 0)
        return error_set(error, "%s was moved while the session started; try again", share->path);
    if (!check_not_reserved(&monitor->settings, path, error))
        return false;
    if (!must_own)
        return true;
    // Such as /usr, /etc or /home itself, which root as a caller would own.
    if (share_is_system_path(path))
        return error_set(error, "cannot hand %s to an agent: it is a system folder; work in a folder of your own",
                         path);
    // Personal means that the caller owns the open file or folder, and has not marked the share as public.
    if (!share_is_personal(share, monitor->caller))
        return error_set(error, "cannot hand %s to an agent: you do not own it; copy it, or share it with --read",
                         path);
    return true;
}

// Any other share is only read, with the caller's rights if it is the caller's, and otherwise with the account's own.
static bool must_own(const Plan *plan, const Share *share) {
    bool is_project = plan->project[0] && share == &plan->shares[0];
    bool is_template = strcmp(share->path, plan->template) == 0;
    return is_project || is_template || share->access == SHARE_WRITE;
}

// Two plans need not: the scratch project's, which has no folder, and one for `--view apart`. There the first share is
// a copy of the project, at the copy's own path (PLAN_VIEW_MOVED).
static bool starts_with_project(const Plan *plan) {
    if (!plan->project[0])
        return true;
    if (plan->share_count == 0)
        return false;
    return plan->view_kind == PLAN_VIEW_MOVED || strcmp(plan->shares[0].path, plan->project) == 0;
}

bool shares_check_plan(const Monitor *monitor, Error *error) {
    const Plan *plan = &monitor->plan;
    if (!starts_with_project(plan))
        return error_set(error, "the first share is not the project");
    if (plan->view.path && !share_check(monitor, &plan->view, true, error))
        return false;
    for (size_t i = 0; i < plan->share_count; i++)
        if (!share_check(monitor, &plan->shares[i], must_own(plan, &plan->shares[i]), error))
            return false;
    return true;
}
