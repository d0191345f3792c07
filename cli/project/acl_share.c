#include "cli/project/acl_share.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/project/acl_parents.h"
#include "cli/project/project.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"
#include "lib/confine/acl.h"

#define SHARES_FILE "acl-shares"

enum { SHARES_VERSION = 1 };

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
    AUTO_FREE char *path = string_format("%s/%s/%s", caller_state_folder(), folder, SHARES_FILE);
    AUTO_MESSAGE Message stored = {0};
    if (!file_read(AT_FDCWD, path, WIRE_MAX_BYTES, &stored.body, error))
        return error->code == ENOENT;
    wire_get_number(&stored, SHARES_VERSION);
    wire_get_list(&stored, paths);
    if (!wire_finish(&stored, error))
        return error_set(error, "%s is damaged, or from a later sandvault", path);
    return true;
}

static bool remember_share(const Project *project, const char *path, Error *error) {
    AUTO_FREE char *name = project_state_name(project);
    AUTO_CLOSE int folder = caller_lock_state(name, error);
    if (folder < 0)
        return false;
    AUTO_LIST StringList paths = {0};
    if (!acl_share_list(project, &paths, error))
        return false;
    if (list_contains(&paths, path))
        return true;
    list_add(&paths, path);
    AUTO_MESSAGE Message stored = {0};
    wire_put_number(&stored, SHARES_VERSION);
    wire_put_list(&stored, &paths);
    return file_replace(folder, SHARES_FILE, stored.body.data, stored.body.length, 0600, error);
}

bool acl_share_note_move(const Project *project, const char *to, Error *error) {
    AUTO_LIST StringList paths = {0};
    if (!acl_share_list(project, &paths, error))
        return false;
    for (size_t i = 0; i < paths.count; i++) {
        const char *below = path_below(paths.items[i], project->path);
        AUTO_FREE char *moved = below ? string_format("%s%s%s", to, below[0] ? "/" : "", below) : NULL;
        if (moved && !remember_share(project, moved, error))
            return false;
    }
    return true;
}

static int compare_to_path(const void *wanted, const void *item) {
    return strcmp(wanted, *(char *const *)item);
}

// Any path below the folder that `wanted` names, with its slash, compares as equal.
static int compare_to_folder(const void *wanted, const void *item) {
    return strncmp(wanted, *(char *const *)item, strlen(wanted));
}

// acl_grant_tree, but for the paths in the sorted list `spared`. An ACL outlasts the mask that hides its file.
static bool grant_around(int fd, const char *path, const StringList *spared, const AclGrant *grant, Error *error) {
    AUTO_FREE char *below = string_format("%s/", path);
    if (!spared->count || !bsearch(below, spared->items, spared->count, sizeof *spared->items, compare_to_folder))
        return acl_grant_tree(fd, grant, error);
    if (!acl_grant(fd, NULL, grant, error) && error->code != EPERM && error->code != EROFS)
        return false;
    AUTO_LIST StringList names = {0};
    if (!tree_list_names(fd, &names))
        return error_errno(error, "cannot list %s", path);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        if (bsearch(inner, spared->items, spared->count, sizeof *spared->items, compare_to_path))
            continue;
        struct stat status;
        if (fstatat(fd, names.items[i], &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
            continue;
        AUTO_CLOSE int entry = openat(fd, names.items[i], O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (entry >= 0 && !grant_around(entry, inner, spared, grant, error))
            return false;
    }
    return true;
}

static bool open_share(const Project *project, const Share *share, const StringList *spared, Error *error) {
    // The path is stored first, so that a crash cannot leave a grant that `project remove` would miss.
    if (!remember_share(project, share->path, error))
        return false;
    if (!acl_parents_open(project, share->path, error))
        return false;
    AclGrant grant = {geteuid(), project->uid, share->access == SHARE_WRITE};
    if (!share_is_personal(share, grant.caller))
        return true;
    if (grant_around(share->fd, share->path, spared, &grant, error))
        return true;
    // What is nested too deep goes without a grant, and does not stop the session.
    return error->code == ELOOP;
}

bool acl_share_open_shares(const Project *project, const Plan *plan, const StringList *withheld, Error *error) {
    // What is shared as anyone would read it gets no entry, even inside a share that does.
    AUTO_LIST StringList spared = {0};
    list_extend(&spared, withheld);
    for (size_t i = 0; i < plan->share_count; i++)
        if (plan->shares[i].access == SHARE_PUBLIC)
            list_add(&spared, plan->shares[i].path);
    list_sort(&spared);
    for (size_t i = 0; i < plan->share_count; i++) {
        // The first share is the project. A session that has a view works in that instead.
        const Share *share = i == 0 && plan->view.path ? &plan->view : &plan->shares[i];
        if (!open_share(project, share, &spared, error))
            return error_wrap(error, "cannot share %s by ACL", share->path);
    }
    return true;
}
