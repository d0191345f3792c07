#include "cli/fs/native.h"

#include <fcntl.h>
#include <sys/clonefile.h>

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

bool native_clone(int source, int folder, const char *name) {
    // A clone keeps flags such as "immutable", and could then never be removed.
    struct stat status;
    if (fstat(source, &status) != 0)
        return false;
    if (status.st_flags & (UF_IMMUTABLE | UF_APPEND))
        return false;
    return fclonefileat(source, folder, name, CLONE_NOOWNERCOPY) == 0;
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
