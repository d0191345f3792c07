// Work on the account's own files, after a session or for a project that is being removed. The agent wrote them, so the
// account walks them, and root never does.
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "helper/inside/guest/guest.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/tree.h"
#include "lib/confine/acl.h"

static bool repair_acls(Message *request, Error *error) {
    uid_t caller = (uid_t)wire_get_number(request, UINT32_MAX);
    int folder = wire_get_descriptor(request);
    if (!wire_finish(request, error))
        return false;
    return acl_grant_tree(folder, &(AclGrant){caller, getuid(), true}, error);
}

static bool is_anything(int folder, const char *name, const struct stat *status) {
    return true;
}

static bool empty_folder(Message *request, Error *error) {
    const char *path = wire_get_text(request);
    if (!wire_finish(request, error))
        return false;
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, path);
    // After a crash the folder may be missing, or may still be root's. Either way it holds nothing.
    if (folder < 0 && (errno == ENOENT || errno == EACCES))
        return true;
    if (folder < 0)
        return error_errno(error, "cannot open %s", path);
    // The first gets past lock flags. The second says why something stays, if it does.
    tree_prune(folder, is_anything, &(Error){0});
    if (!tree_empty(folder, error))
        return error_wrap(error, "%s", path);
    return true;
}

// A project, or a share that can be written, is a folder of the caller's, so this never leads into one.
static bool is_leftover(int folder, const char *name, const struct stat *status) {
    struct stat parent;
    // A disk image that ignores ownership, and is mounted here, seems to belong to whoever looks.
    if (fstat(folder, &parent) != 0 || parent.st_dev != status->st_dev)
        return false;
    // `git clone` and package managers make hard links to the caller's files. Such a file keeps its other name.
    bool is_second_name = parent.st_uid == getuid() && S_ISREG(status->st_mode) && status->st_nlink > 1;
    return status->st_uid == getuid() || is_second_name;
}

// What has an ACL was made in a share, and the person may have moved it here to keep it. Nothing made here inherits
// one.
static bool is_scrap(int folder, const char *name, const struct stat *status) {
    if (!is_leftover(folder, name, status))
        return false;
    bool has_other_name = S_ISREG(status->st_mode) && status->st_nlink > 1;
    return has_other_name || !acl_is_present(folder, name);
}

static bool check_no_leftover(int folder, const char *path, Error *error) {
    AUTO_LIST StringList names = {0};
    if (!tree_list_names(folder, &names))
        return error_errno(error, "cannot list %s", path);
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        if (fstatat(folder, names.items[i], &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (is_leftover(folder, names.items[i], &status))
            return error_set(error, "the account still owns something in %s", path);
    }
    return true;
}

static bool prune_tmp(const char *path, Error *error) {
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, path);
    if (folder < 0)
        return error_errno(error, "cannot open %s", path);
    if (!tree_prune(folder, is_scrap, error))
        return error_wrap(error, "%s", path);
    return check_no_leftover(folder, path, error);
}

static bool empty_tmp(Error *error) {
    bool has_emptied_first = prune_tmp(LAYOUT_ROOT "/tmp", error);
    bool has_emptied_second = prune_tmp(LAYOUT_ROOT "/var/tmp", error);
    return has_emptied_first && has_emptied_second;
}

// macOS protects the few folders that it made there itself, and they stay.
static bool empty_caches(Error *error) {
    char path[PATH_MAX];
    if (!confine_find_user_folder(path))
        return true;
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, path);
    if (folder < 0)
        return error_errno(error, "cannot open %s", path);
    return tree_prune(folder, is_anything, error);
}

static bool handle(Message *request, Error *error) {
    switch (request->type) {
    case MAINTENANCE_REPAIR:
        return repair_acls(request, error);
    case MAINTENANCE_EMPTY:
        return empty_folder(request, error);
    case MAINTENANCE_EMPTY_TMP:
        return empty_tmp(error);
    case MAINTENANCE_EMPTY_CACHES:
        return empty_caches(error);
    default:
        return error_set(error, "unknown maintenance request");
    }
}

void maintenance_serve(void) {
    AUTO_MESSAGE Message request = {0};
    Error error = {0};
    while (wire_receive(SERVICE_CHANNEL, &request, NO_DEADLINE, &error)) {
        AUTO_MESSAGE Message reply = {0};
        bool done = handle(&request, &error);
        wire_reply(SERVICE_CHANNEL, &reply, done ? NULL : &error);
    }
}
