#include "cli/fs/native.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/clonefile.h>
#include <sys/mount.h>
#include <unistd.h>

#include "lib/base/file.h"
#include <string.h>

#include "lib/base/descriptor.h"
#include "lib/base/tree.h"

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

int64_t native_modified(const struct stat *status) {
    return nanoseconds(status->st_mtimespec);
}

int64_t native_changed(const struct stat *status) {
    return nanoseconds(status->st_ctimespec);
}

// On a Mac, whoever can write a file can set its time of birth. So it proves nothing, and is not needed either, since
// APFS never uses an inode's number twice.
int64_t native_born(const char *path, const struct stat *status) {
    return 0;
}

bool native_has_unique_inodes(const char *path) {
    struct statfs system;
    return statfs(path, &system) == 0 && strcmp(system.f_fstypename, "apfs") == 0;
}

// Only a folder can be mounted on, and only by another file system.
bool native_status(int folder, dev_t device, const char *name, struct stat *status, uint16_t *mount) {
    if (fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    // Unlike the device's number, the time of birth is the same after a restart.
    uint64_t birth = (uint64_t)nanoseconds(status->st_birthtimespec);
    *mount = S_ISDIR(status->st_mode) && status->st_dev != device ? 1 + birth % UINT16_MAX : 0;
    return true;
}

bool native_plain_mode(int fd, mode_t *mode) {
    return false;
}

bool native_has_capabilities(const char *path) {
    return false;
}

bool native_clone(int source, int folder, const char *name) {
    // A clone keeps flags such as "immutable", and could then never be removed.
    struct stat status;
    if (fstat(source, &status) != 0)
        return false;
    if (status.st_flags & (UF_IMMUTABLE | UF_APPEND))
        return false;
    return fclonefileat(source, folder, name, CLONE_NOOWNERCOPY) == 0;
}

Writing native_is_being_written(int fd) {
    return WRITING_UNKNOWN;
}

bool native_is_opaque(int folder) {
    return false;
}

bool native_can_mount(void) {
    return false;
}

bool native_suits_overlayfs(int folder) {
    return false;
}

bool native_list(int folder, Buffer *listing) {
    AUTO_CLOSE int fd = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    AUTO_FOLDER DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries)
        return false;
    descriptor_take(&fd); // closedir closes it
    while (listing->length <= NATIVE_MAX_LISTING_BYTES) {
        // Only errno tells a failure from the end.
        errno = 0;
        const struct dirent *entry = readdir(entries);
        if (!entry)
            return errno == 0 || errno == ENOENT;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        buffer_append(listing, &entry->d_type, 1);
        buffer_append(listing, entry->d_name, strlen(entry->d_name) + 1);
    }
    errno = EFBIG;
    return false;
}

bool native_sync(int fd) {
    // fsync leaves the data in the drive's cache. It is all there is on a file system that lacks F_FULLFSYNC.
    if (fcntl(fd, F_FULLFSYNC) == 0)
        return true;
    return fsync(fd) == 0 || errno == EINVAL || errno == ENOTSUP;
}

bool native_sync_file_system(int fd) {
    // It returns the error's number.
    int failure = fsync_volume_np(fd, SYNC_VOLUME_FULLSYNC | SYNC_VOLUME_WAIT);
    if (failure > 0)
        errno = failure;
    return failure == 0;
}

bool native_rename_new(int folder, const char *name, int new_folder, const char *new_name) {
    if (renameatx_np(folder, name, new_folder, new_name, RENAME_EXCL) == 0)
        return true;
    if (errno != ENOTSUP)
        return false;
    // Not every file system knows the flag, so there the check is a step of its own.
    if (fstatat(new_folder, new_name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0) {
        errno = EEXIST;
        return false;
    }
    return renameat(folder, name, new_folder, new_name) == 0;
}

bool native_exchange(int folder, const char *first, const char *second) {
    return renameatx_np(folder, first, folder, second, RENAME_SWAP) == 0;
}

bool native_allocate(int fd, uint64_t size) {
    fstore_t request = {.fst_flags = F_ALLOCATEALL, .fst_posmode = F_PEOFPOSMODE, .fst_length = (off_t)size};
    if (fcntl(fd, F_PREALLOCATE, &request) != 0)
        return false;
    return ftruncate(fd, (off_t)size) == 0;
}

bool native_is_mount_point(int folder, const char *name) {
    AUTO_CLOSE int fd = tree_open(folder, name);
    struct stat status, above;
    if (fd < 0 || fstat(fd, &status) != 0)
        return false;
    if (fstatat(fd, "..", &above, 0) != 0)
        return false;
    return status.st_dev != above.st_dev;
}
