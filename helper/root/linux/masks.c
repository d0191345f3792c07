#include "helper/root/linux/masks.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/root/linux/mount.h"
#include "helper/root/linux/rootfs.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"

// In a whole session. Each costs the kernel a mount.
enum { MAX_MASKS = 20000 };

// Refuses a link on the way. If the last name is one, it opens that link itself.
static int open_without_links(const char *path) {
    struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

// A mount on the path itself would stop files from being renamed into or out of it. But the kernel protects a mount
// point wherever in the namespace the mount is. So this mounts on the same file in a clone of its parent, which is
// attached where the agent cannot see it.
static bool pin(const char *path, const char *blank, Error *error) {
    AUTO_FREE char *parent_path = string_copy(path);
    path_go_up(parent_path);
    AUTO_CLOSE int parent = open_without_links(parent_path);
    // These two failures carry no error code, so masks_mount cannot take them for a path that has gone.
    if (parent < 0)
        return error_set(error, "cannot open its folder: %s", strerror(errno));
    AUTO_CLOSE int clone = (int)syscall(SYS_open_tree, parent, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    if (clone < 0)
        return error_set(error, "cannot clone its folder's mount: %s", strerror(errno));
    AUTO_CLOSE int target = openat(clone, path_name(path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (target < 0)
        return error_errno(error, "cannot open it in a clone of its folder");
    if (!mount_attach(clone, "/", ROOTFS_PINS, error))
        return false;
    return mount_over(target, blank, error);
}

static bool protect(int target, Error *error) {
    AUTO_CLOSE int clone = mount_clone(target, false, error);
    if (clone < 0)
        return false;
    return mount_attach_on(clone, target, error);
}

static bool mask(MaskKind kind, const char *path, Error *error) {
    AUTO_CLOSE int target = open_without_links(path);
    if (target < 0)
        return error_errno(error, "cannot open it");
    struct stat status;
    if (fstat(target, &status) != 0)
        return error_errno(error, "cannot examine it");
    struct stat root;
    if (stat("/", &root) != 0)
        return error_errno(error, "cannot examine the sandbox's root");
    // The blanks lie on the sandbox's own tmpfs, so a path that leads there is hidden already.
    if (status.st_dev == root.st_dev)
        return true;
    if (kind == MASK_PROTECT)
        return protect(target, error);
    const char *blank = S_ISDIR(status.st_mode) ? ROOTFS_BLANK_FOLDER : ROOTFS_BLANK_FILE;
    if (kind == MASK_PIN)
        return pin(path, blank, error);
    return mount_over(target, blank, error);
}

bool masks_mount(const Masks *masks, Error *error) {
    static size_t total; // a monitor serves one session
    for (MaskKind kind = 0; kind < MASK_KINDS; kind++) {
        const StringList *paths = &masks->paths[kind];
        total += paths->count;
        if (total > MAX_MASKS)
            return error_set(error, "more than %d paths are hidden or protected; name their folders", MAX_MASKS);
        for (size_t i = 0; i < paths->count; i++) {
            if (mask(kind, paths->items[i], error))
                continue;
            bool has_gone = error->code == ENOENT || error->code == ENOTDIR;
            if (!has_gone)
                return error_wrap(error, "cannot hide or protect %s", paths->items[i]);
        }
    }
    return true;
}
