#include "cli/fs/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/fs/native.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"

enum { COPY_CHUNK_BYTES = 128 << 10 };
enum { READ_FLAGS = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC };

bool opened_open(int folder, const char *name, mode_t rights, Opened *opened) {
    struct stat *status = &opened->status;
    opened->unlocked = false;
    opened->fd = openat(folder, name, READ_FLAGS);
    if (opened->fd >= 0) {
        if (fstat(opened->fd, status) != 0)
            return false;
        opened->unlocked = (status->st_mode & rights) != rights && status->st_uid == geteuid() && geteuid() != 0 &&
                           fchmod(opened->fd, (status->st_mode & 07777) | rights) == 0;
        return true;
    }
    if (errno != EACCES || fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (status->st_uid == geteuid() &&
        fchmodat(folder, name, (status->st_mode & 07777) | rights, AT_SYMLINK_NOFOLLOW) == 0) {
        opened->fd = openat(folder, name, READ_FLAGS);
        opened->unlocked = opened->fd >= 0;
        if (opened->unlocked)
            return true;
        if (fchmodat(folder, name, status->st_mode & 07777, AT_SYMLINK_NOFOLLOW) != 0)
            return false;
    }
    errno = EACCES;
    return false;
}

void opened_close(Opened *opened) {
    if (opened->unlocked)
        fchmod(opened->fd, opened->status.st_mode & 07777);
    opened->unlocked = false;
    descriptor_close(&opened->fd);
}

int copy_open_below(int folder, const char *path) {
    AUTO_LIST StringList names = {0};
    list_split(&names, path, '/');
    int fd = -1;
    for (size_t i = 0; i < names.count && (i == 0 || fd >= 0); i++) {
        int next = openat(i ? fd : folder, names.items[i], READ_FLAGS);
        descriptor_close(&fd);
        fd = next;
    }
    return fd;
}

bool copy_bytes(int source, int target) {
    AUTO_FREE char *chunk = memory_resize(NULL, COPY_CHUNK_BYTES, 1);
    ssize_t count = 0;
    while ((count = read(source, chunk, COPY_CHUNK_BYTES)) > 0)
        if (!descriptor_write_all(target, chunk, (size_t)count))
            return false;
    return count == 0;
}

static bool copy_attributes(int target, const Opened *source) {
    const struct stat *status = &source->status;
    int64_t modified = native_modified(status), fraction = (modified % 1000000000 + 1000000000) % 1000000000;
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {status->st_mtime, fraction}};
    mode_t mode = status->st_mode & (S_ISDIR(status->st_mode) ? 07777 : 01777);
    native_plain_mode(source->fd, &mode);
    return futimens(target, times) == 0 && fchmod(target, mode) == 0;
}

typedef struct {
    bool cannot_clone;
    size_t depth;
} Copying;

static bool copy_file(Copying *copying, const Opened *source, int target, const char *name) {
    bool cloned = !copying->cannot_clone && native_clone(source->fd, target, name);
    copying->cannot_clone |= !cloned && (errno == EXDEV || errno == ENOTSUP);
    AUTO_CLOSE int fd =
        openat(target, name, O_NOFOLLOW | O_CLOEXEC | (cloned ? O_RDONLY : O_WRONLY | O_CREAT | O_EXCL), 0600);
    return fd >= 0 && (cloned || copy_bytes(source->fd, fd)) && copy_attributes(fd, source);
}

static bool copy_link(int source, int target, const char *name) {
    char text[PATH_MAX + 1] = "";
    return readlinkat(source, name, text, PATH_MAX) >= 0 && symlinkat(text, target, name) == 0;
}

static bool copy_folder(Copying *copying, int source, int target, const char *path, Error *error);

static bool copy_entry(Copying *copying, int source, int target, const char *name, const char *path, Error *error) {
    struct stat status;
    if (fstatat(source, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || errno == EACCES || error_errno(error, "cannot read %s", path);
    if (S_ISLNK(status.st_mode))
        return copy_link(source, target, name) || error_errno(error, "cannot copy %s", path);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return true;
    AUTO_OPENED Opened original = {.fd = -1};
    if (!opened_open(source, name, S_ISDIR(status.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR, &original))
        return errno == ENOENT || errno == EACCES || error_errno(error, "cannot read %s", path);
    if (S_ISREG(original.status.st_mode))
        return copy_file(copying, &original, target, name) || error_errno(error, "cannot copy %s", path);
    AUTO_CLOSE int copy =
        mkdirat(target, name, 0700) != 0 ? -1 : openat(target, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (copy < 0)
        return error_errno(error, "cannot copy %s", path);
    return copy_folder(copying, original.fd, copy, path, error) &&
           (copy_attributes(copy, &original) || error_errno(error, "cannot copy %s", path));
}

static bool copy_folder(Copying *copying, int source, int target, const char *path, Error *error) {
    if (++copying->depth > TREE_MAX_DEPTH)
        return error_set(error, "folders are nested more than %d deep: %s", TREE_MAX_DEPTH, path);
    AUTO_LIST StringList names = {0};
    if (!tree_list_names(source, &names))
        return error_errno(error, "cannot list %s", path);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *below = path_join(path, names.items[i]);
        if (!copy_entry(copying, source, target, names.items[i], below, error))
            return false;
    }
    copying->depth--;
    return true;
}

bool copy_tree(int source, int target, Error *error) {
    return copy_folder(&(Copying){0}, source, target, ".", error);
}
