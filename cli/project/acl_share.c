#include "cli/project/acl_share.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/copy.h"
#include "cli/project/acl_parents.h"
#include "cli/project/project.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/tree.h"
#include "lib/confine/acl.h"

#define GRANTS_FILE "acl-shares"
#define DRAFT_NAME ".sandvault-copy"
#define SPENT_NAME ".sandvault-copied"

enum { GRANTS_VERSION = 1 };

bool acl_share_open_shared_folder(const Project *project, Error *error) {
    AUTO_CLOSE int fd = tree_open(AT_FDCWD, project->shared);
    if (fd < 0)
        return error_errno(error, "cannot open the shared folder %s", project->shared);
    AclGrant grant = {geteuid(), project->uid, true};
    if (!acl_grant(fd, NULL, &grant, error))
        return error_wrap(error, "cannot share %s, whose file system must have ACLs", project->shared);
    // What the agent left there must not be able to stop the next session.
    acl_grant_tree(fd, &grant, &(Error){0});
    return true;
}

bool acl_share_list(const Project *project, StringList *paths, Error *error) {
    AUTO_FREE char *folder = project_state_name(project);
    AUTO_FREE char *path = string_format("%s/%s/%s", caller_state_folder(), folder, GRANTS_FILE);
    AUTO_MESSAGE Message stored = {0};
    if (!file_read(AT_FDCWD, path, WIRE_MAX_BYTES, &stored.body, error))
        return error->code == ENOENT;
    wire_get_number(&stored, GRANTS_VERSION);
    wire_get_list(&stored, paths);
    return wire_finish(&stored, error) || error_set(error, "%s is damaged, or from a later sandvault", path);
}

static bool remember(const Project *project, const char *path, Error *error) {
    AUTO_FREE char *name = project_state_name(project);
    AUTO_CLOSE int folder = caller_lock_state(name, error);
    AUTO_LIST StringList paths = {0};
    if (folder < 0 || !acl_share_list(project, &paths, error))
        return false;
    if (list_contains(&paths, path))
        return true;
    list_add(&paths, path);
    AUTO_MESSAGE Message stored = {0};
    wire_put_number(&stored, GRANTS_VERSION);
    wire_put_list(&stored, &paths);
    return file_replace(folder, GRANTS_FILE, stored.body.data, stored.body.length, 0600, error);
}

bool acl_share_open_shares(const Project *project, const Plan *plan, Error *error) {
    for (size_t i = 0; i < plan->share_count; i++) {
        const Share *share = i == 0 && plan->view.path ? &plan->view : &plan->shares[i];
        AclGrant grant = {geteuid(), project->uid, share->access == SHARE_WRITE};
        if (!remember(project, share->path, error) || !acl_parents_open(project, share->path, error) ||
            (share_is_personal(share, grant.caller) && !acl_grant_tree(share->fd, &grant, error) &&
             error->code != ELOOP))
            return error_wrap(error, "cannot share %s by ACL", share->path);
    }
    return true;
}

static bool copy_children(int from, int to, Error *error) {
    AUTO_FOLDER DIR *listing = fdopendir(dup(from));
    for (const char *name = NULL; (name = folder_next(listing));)
        if (!acl_share_copy_out(from, name, to, name, error))
            return false;
    return listing || error_errno(error, "cannot list a folder");
}

bool acl_share_copy_out(int from, const char *name, int to, const char *new_name, Error *error) {
    char target[PATH_MAX] = "";
    if (readlinkat(from, name, target, sizeof target - 1) > 0)
        return symlinkat(target, to, new_name) == 0 || error_errno(error, "cannot copy the link %s", name);
    struct stat status;
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return true;
    AUTO_CLOSE int source = openat(from, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (source < 0 || fstat(source, &status) != 0)
        return error_errno(error, "cannot read %s", name);
    bool is_folder = S_ISDIR(status.st_mode);
    AUTO_CLOSE int copy = !is_folder ? openat(to, new_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                          : mkdirat(to, new_name, 0700) == 0 ? tree_open(to, new_name)
                                                             : -1;
    if (copy >= 0 && is_folder && !copy_children(source, copy, error))
        return false;
    // With an ACL the group's bits show its mask, so the group gets what the others have.
    mode_t mode = (status.st_mode & (S_IRWXU | S_IRWXO)) | (status.st_mode & S_IRWXO) << 3;
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = status.st_mtime}};
    return (copy >= 0 && (is_folder || copy_bytes(source, copy)) && fchmod(copy, mode) == 0 &&
            futimens(copy, times) == 0) ||
           error_errno(error, "cannot copy %s", name);
}

static bool take_back(int folder, const char *name, const struct stat *status, void *context, Error *error) {
    const Project *project = context;
    if (status->st_uid != project->uid)
        return true;
    // A copy that was cut short is thrown away: the original is still there.
    if (!tree_remove(folder, DRAFT_NAME, error) || !acl_share_copy_out(folder, name, folder, DRAFT_NAME, error))
        return false;
    bool copied = faccessat(folder, DRAFT_NAME, F_OK, 0) == 0 || S_ISLNK(status->st_mode);
    if (copied && !S_ISDIR(status->st_mode))
        return renameat(folder, DRAFT_NAME, folder, name) == 0 || error_errno(error, "cannot replace %s", name);
    return ((renameat(folder, name, folder, SPENT_NAME) == 0 &&
             (!copied || renameat(folder, DRAFT_NAME, folder, name) == 0)) ||
            error_errno(error, "cannot replace %s", name)) &&
           tree_remove(folder, SPENT_NAME, error);
}

bool acl_share_take_back(const Project *project, int fd, Error *error) {
    struct stat status;
    // In this order, so that the copies inherit no entry.
    return acl_revoke_tree(fd, &(AclGrant){geteuid(), project->uid, true}, error) &&
           (fstat(fd, &status) != 0 || !S_ISDIR(status.st_mode) || tree_walk(fd, take_back, (void *)project, error));
}
