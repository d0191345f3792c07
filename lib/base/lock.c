#include "lib/base/lock.h"

#include "lib/base/descriptor.h"

int lock_open(int folder, const char *path, int flags, int operation, Error *error) {
    AUTO_CLOSE int fd = openat(folder, path, flags | O_CLOEXEC, 0600);
    if (fd < 0) {
        error_errno(error, "cannot open %s", path);
        return -1;
    }
    if (flock(fd, operation) != 0) {
        error_errno(error, "cannot lock %s", path);
        return -1;
    }
    return descriptor_take(&fd);
}

bool lock_is_held(int folder, const char *path) {
    AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    // A shared lock, so that two who ask at once do not take each other for the holder.
    return flock(fd, LOCK_SH | LOCK_NB) != 0;
}
