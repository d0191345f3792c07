#include "helper/root/linux/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/list.h"

static bool set_attributes(int clone, struct mount_attr attributes) {
    return syscall(SYS_mount_setattr, clone, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes) == 0;
}

int mount_clone(int source, bool writable, Error *error) {
    int flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE;
    AUTO_CLOSE int clone = (int)syscall(SYS_open_tree, source, "", flags);
    if (clone < 0) {
        error_errno(error, "cannot clone its mount");
        return -1;
    }
    // It is private, or a mask that is mounted in it later would spread back to the host.
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, .propagation = MS_PRIVATE};
    if (!writable)
        attributes.attr_set |= MOUNT_ATTR_RDONLY;
    if (!set_attributes(clone, attributes)) {
        error_errno(error, "cannot restrict its mount");
        return -1;
    }
    return descriptor_take(&clone);
}

int mount_clone_path(const char *path, bool writable, Error *error) {
    AUTO_CLOSE int source = open(path, O_PATH | O_CLOEXEC);
    if (source < 0) {
        error_errno(error, "cannot open %s", path);
        return -1;
    }
    return mount_clone(source, writable, error);
}

bool mount_set_idmap(int clone, int idmap, uint64_t flags, Error *error) {
    if (!set_attributes(clone, (struct mount_attr){.attr_set = MOUNT_ATTR_IDMAP | flags, .userns_fd = idmap}))
        return error_errno(error, "the kernel will not idmap its file system");
    return true;
}

bool mount_attach_on(int clone, int target, Error *error) {
    if (syscall(SYS_move_mount, clone, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) != 0)
        return error_errno(error, "cannot attach the mount");
    return true;
}

// Replaces `*at` with its entry `name`, which is made first if `*at` lies on `own_device`.
static bool step_down(int *at, const char *name, bool is_folder, dev_t own_device, Error *error) {
    AUTO_CLOSE int parent = descriptor_take(at);
    struct stat status;
    if (fstat(parent, &status) != 0)
        return error_errno(error, "cannot examine the folder above %s", name);
    // It may be there already. Any other failure shows when it is opened.
    if (status.st_dev == own_device && is_folder)
        mkdirat(parent, name, 0755);
    else if (status.st_dev == own_device)
        mknodat(parent, name, S_IFREG, 0);
    *at = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC | (is_folder ? O_DIRECTORY : 0));
    if (*at < 0)
        return error_errno(error, "cannot open %s on the way to the mount point", name);
    return true;
}

bool mount_attach(int clone, const char *root, const char *path, Error *error) {
    AUTO_CLOSE int at = open(root, O_PATH | O_CLOEXEC);
    if (at < 0)
        return error_errno(error, "cannot open %s", root);
    struct stat root_status;
    if (fstat(at, &root_status) != 0)
        return error_errno(error, "cannot examine %s", root);
    struct stat clone_status;
    if (fstat(clone, &clone_status) != 0)
        return error_errno(error, "cannot examine the mount");
    AUTO_LIST StringList names = {0};
    list_split(&names, path, '/');
    for (size_t i = 0; i < names.count; i++) {
        // A file is mounted on a file, and a folder on a folder.
        bool is_folder = i + 1 < names.count || S_ISDIR(clone_status.st_mode);
        if (!step_down(&at, names.items[i], is_folder, root_status.st_dev, error))
            return false;
    }
    return mount_attach_on(clone, at, error);
}

bool mount_over(int target, const char *source, Error *error) {
    AUTO_CLOSE int clone = mount_clone_path(source, false, error);
    if (clone < 0) {
        // A caller takes ENOENT to mean that the target has gone, and goes on. It must not if the source is missing.
        error->code = 0;
        return false;
    }
    return mount_attach_on(clone, target, error);
}
