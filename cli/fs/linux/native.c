#include "cli/fs/native.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

enum { MAX_ACL_ENTRIES = 512 };

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

int64_t native_modified(const struct stat *status) {
    return nanoseconds(status->st_mtim);
}

int64_t native_changed(const struct stat *status) {
    return nanoseconds(status->st_ctim);
}

int64_t native_born(const char *path, const struct stat *status) {
    struct statx more;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BTIME, &more) != 0 || !(more.stx_mask & STATX_BTIME))
        return 0;
    return nanoseconds((struct timespec){more.stx_btime.tv_sec, more.stx_btime.tv_nsec});
}

bool native_has_unique_inodes(const char *path) {
    return false;
}

static struct timespec to_timespec(struct statx_timestamp time) {
    return (struct timespec){.tv_sec = time.tv_sec, .tv_nsec = time.tv_nsec};
}

// The device does not show a bind mount of the same file system, so the kernel is asked.
bool native_status(int folder, dev_t device, const char *name, struct stat *status, uint16_t *mount) {
    struct statx found;
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, STATX_BASIC_STATS | STATX_BTIME, &found) != 0)
        return false;
    *status = (struct stat){.st_dev = makedev(found.stx_dev_major, found.stx_dev_minor),
                            .st_ino = found.stx_ino,
                            .st_mode = found.stx_mode,
                            .st_nlink = found.stx_nlink,
                            .st_uid = found.stx_uid,
                            .st_gid = found.stx_gid,
                            .st_size = (off_t)found.stx_size,
                            .st_blocks = (blkcnt_t)found.stx_blocks,
                            .st_mtim = to_timespec(found.stx_mtime),
                            .st_ctim = to_timespec(found.stx_ctime)};
    // Unlike the device's number, the time of birth is the same after a restart.
    uint64_t birth = found.stx_mask & STATX_BTIME ? (uint64_t)nanoseconds(to_timespec(found.stx_btime)) : 0;
    *mount = found.stx_attributes & STATX_ATTR_MOUNT_ROOT ? 1 + birth % UINT16_MAX : 0;
    return true;
}

bool native_plain_mode(int fd, mode_t *mode) {
    struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[MAX_ACL_ENTRIES];
    } list;
    ssize_t size = fgetxattr(fd, "system.posix_acl_access", &list, sizeof list);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof list.entries[0]; i++)
        if (list.entries[i].e_tag == ACL_GROUP_OBJ)
            *mode &= ~S_IRWXG | (mode_t)list.entries[i].e_perm << 3;
    return size > 0;
}

bool native_has_capabilities(const char *path) {
    return lgetxattr(path, "security.capability", NULL, 0) >= 0 || errno == EACCES;
}

bool native_clone(int source, int folder, const char *name) {
    AUTO_CLOSE int copy = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0)
        return false;
    if (ioctl(copy, FICLONE, source) == 0)
        return true;
    unlinkat(folder, name, 0);
    return false;
}

// These refuse a lease whenever the server has not delegated the file, so a refusal means nothing.
static bool is_on_file_server(int fd) {
    struct statfs system;
    if (fstatfs(fd, &system) != 0)
        return true;
    uint32_t type = (uint32_t)system.f_type;
    return type == NFS_SUPER_MAGIC || type == CIFS_SUPER_MAGIC || type == SMB2_SUPER_MAGIC;
}

// A file's owner gets a read lease only if nobody has it open for writing, in whatever namespace.
Writing native_is_being_written(int fd) {
    // Whoever opens the file while we hold the lease has us sent a signal. SIGIO would kill us, and this one is
    // ignored.
    if (fcntl(fd, F_SETSIG, SIGURG) != 0)
        return WRITING_UNKNOWN;
    if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0)
        return errno == EAGAIN && !is_on_file_server(fd) ? WRITING_YES : WRITING_UNKNOWN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return WRITING_NO;
}

bool native_is_opaque(int folder) {
    char value = 0;
    return fgetxattr(folder, "user.overlay.opaque", &value, 1) == 1 && value == 'y';
}

bool native_can_mount(void) {
    return true;
}

bool native_suits_overlayfs(int folder) {
    struct statfs system;
    if (fstatfs(folder, &system) != 0)
        return false;
    if (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == NFS_SUPER_MAGIC)
        return false;
    // Without extended attributes overlayfs mounts all the same, and then cannot replace a folder.
    static const char probe[] = "user.sandvault.probe";
    if (fsetxattr(folder, probe, "y", 1, 0) != 0)
        return false;
    return fremovexattr(folder, probe) == 0;
}

// fdopendir would cost three more system calls for each folder, and two for a descriptor of its own.
bool native_list(int folder, Buffer *listing) {
    struct dirent64 entries[128];
    while (listing->length <= NATIVE_MAX_LISTING_BYTES) {
        long size = syscall(SYS_getdents64, folder, entries, sizeof entries);
        if (size <= 0)
            return size == 0 || errno == ENOENT;
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)((const char *)entries + at);
            at += entry->d_reclen;
            if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
                continue;
            buffer_append(listing, &entry->d_type, 1);
            buffer_append(listing, entry->d_name, strlen(entry->d_name) + 1);
        }
    }
    errno = EFBIG;
    return false;
}

bool native_sync(int fd) {
    // EINVAL is from a file system that has nothing to sync, as some have for folders.
    return fsync(fd) == 0 || errno == EINVAL;
}

bool native_sync_file_system(int fd) {
    return syncfs(fd) == 0;
}

bool native_rename_new(int folder, const char *name, int new_folder, const char *new_name) {
    if (renameat2(folder, name, new_folder, new_name, RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EINVAL)
        return false;
    // NFS does not know the flag, so there the check is a step of its own.
    if (fstatat(new_folder, new_name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0) {
        errno = EEXIST;
        return false;
    }
    return renameat(folder, name, new_folder, new_name) == 0;
}

bool native_exchange(int folder, const char *first, const char *second) {
    return renameat2(folder, first, folder, second, RENAME_EXCHANGE) == 0;
}

bool native_allocate(int fd, uint64_t size) {
    return fallocate(fd, 0, 0, (off_t)size) == 0;
}

bool native_is_mount_point(int folder, const char *name) {
    // The device's number would not show a bind mount, and would take a Btrfs subvolume for a mount.
    struct statx status;
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, 0, &status) != 0)
        return false;
    return status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}
