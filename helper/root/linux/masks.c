// Asking for a mask that is in place already mounts nothing, and the kernel drops a mask whose file is deleted from
// outside. So a session holds about as many mounts as it has masked files, however long it runs.
#include "helper/root/linux/masks.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/root/linux/mount.h"
#include "helper/root/linux/rootfs.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"

// Of one kind, in one request. The kernel's fs.mount-max bounds those of a whole session.
enum { MAX_MASKS = 20000 };
enum { PINS_BETWEEN_SWEEPS = 256 };

// Refuses a link on the way. If the last name is one, it opens that link itself.
static int open_without_links(const char *path) {
    struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

static const char *blank_for(const struct stat *status) {
    return S_ISDIR(status->st_mode) ? ROOTFS_BLANK_FOLDER : ROOTFS_BLANK_FILE;
}

// Whether a blank is mounted on the open file or folder.
static bool is_blank(int fd) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    struct stat blank;
    if (stat(blank_for(&status), &blank) != 0)
        return false;
    return status.st_dev == blank.st_dev && status.st_ino == blank.st_ino;
}

// Whether a path that cannot be found lies in a hidden folder, where it needs no mask of its own.
static bool is_in_hidden_folder(const char *path) {
    AUTO_FREE char *above = string_copy(path);
    while (path_go_up(above)) {
        AUTO_CLOSE int folder = open_without_links(above);
        if (folder >= 0)
            return is_blank(folder);
    }
    return false;
}

// Whether the pin of this name still holds. If not, as when its folder has been deleted, its slot is cleared away.
static bool keep_or_clear_slot(const char *name) {
    AUTO_FREE char *slot = path_join(ROOTFS_PINS, name);
    AUTO_CLOSE int top = open_without_links(slot);
    if (is_blank(top))
        return true;
    umount2(slot, MNT_DETACH);
    rmdir(slot);
    return false;
}

static void sweep_slots(void) {
    AUTO_FOLDER DIR *slots = opendir(ROOTFS_PINS);
    for (const char *name = folder_next(slots); name; name = folder_next(slots))
        keep_or_clear_slot(name);
}

// A mount on the folder itself would stop files from being renamed into or out of it. But the kernel protects a mount
// point wherever in the namespace the mount is. So a clone of the folder is attached in a slot that the agent cannot
// see, and a blank is mounted on that.
//
// When a mount point is deleted from outside, the kernel unmounts all that lies on it. Each pin has a slot of its own,
// so that no other goes with it. The clone keeps the inode's number in use, which makes that a safe name for the slot.
static bool pin_folder(int folder, const struct stat *status, Error *error) {
    static size_t made; // a monitor serves one session
    AUTO_FREE char *name = string_format("%jx-%jx", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    if (keep_or_clear_slot(name))
        return true;
    made++;
    if (made % PINS_BETWEEN_SWEEPS == 0)
        sweep_slots();
    AUTO_CLOSE int clone = (int)syscall(SYS_open_tree, folder, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    if (clone < 0)
        return error_errno(error, "cannot clone its mount");
    if (!mount_attach(clone, ROOTFS_PINS, name, error))
        return false;
    return mount_over(clone, ROOTFS_BLANK_FOLDER, error);
}

// Mounts a clone of the file or folder on itself, unless one that is as strict is there.
static bool bind_in_place(int target, bool writable, Error *error) {
    struct statx status;
    if (statx(target, "", AT_EMPTY_PATH, 0, &status) != 0)
        return error_errno(error, "cannot examine it");
    struct statvfs mount;
    if (fstatvfs(target, &mount) != 0)
        return error_errno(error, "cannot examine its mount");
    bool is_strict_enough = writable || mount.f_flag & ST_RDONLY;
    if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT && is_strict_enough)
        return true;
    AUTO_CLOSE int clone = mount_clone(target, writable, error);
    if (clone < 0)
        return false;
    return mount_attach_on(clone, target, error);
}

static bool mask(MaskKind kind, const char *path, Error *error) {
    AUTO_CLOSE int target = open_without_links(path);
    if (target < 0)
        return error_errno(error, "cannot open it");
    if (is_blank(target))
        return true;
    struct stat status;
    if (fstat(target, &status) != 0)
        return error_errno(error, "cannot examine it");
    if (kind == MASK_HIDE)
        return mount_over(target, blank_for(&status), error);
    if (kind == MASK_PIN && S_ISDIR(status.st_mode))
        return pin_folder(target, &status, error);
    return bind_in_place(target, kind == MASK_PIN, error);
}

static bool mask_or_excuse(MaskKind kind, const char *path, bool may_be_missing, Error *error) {
    if (mask(kind, path, error))
        return true;
    bool is_missing = error->code == ENOENT || error->code == ENOTDIR;
    if (!is_missing)
        return error_wrap(error, "cannot hide or protect %s", path);
    if (may_be_missing || is_in_hidden_folder(path))
        return true;
    return error_set(error, "cannot hide or protect %s: it moved while the session was starting; try again", path);
}

bool masks_mount(const Masks *masks, bool may_be_missing, Error *error) {
    for (MaskKind kind = 0; kind < MASK_KINDS; kind++) {
        const StringList *paths = &masks->paths[kind];
        if (paths->count > MAX_MASKS)
            return error_set(error, "more than %d paths are hidden or protected; name their folders", MAX_MASKS);
        for (size_t i = 0; i < paths->count; i++)
            if (!mask_or_excuse(kind, paths->items[i], may_be_missing, error))
                return false;
    }
    return true;
}
