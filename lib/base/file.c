#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

bool file_read_descriptor(int fd, size_t limit, Buffer *contents, Error *error) {
    for (size_t total = 0; total <= limit;) {
        size_t step = 4096 + total;
        ssize_t count = read(fd, buffer_reserve(contents, step), step);
        if (count < 0 && errno != EINTR)
            return error_errno(error, "cannot read");
        if (count == 0)
            return true;
        buffer_commit(contents, count < 0 ? 0 : (size_t)count);
        total += count < 0 ? 0 : (size_t)count;
    }
    errno = EFBIG;
    return error_errno(error, "over the limit of %zu bytes", limit);
}

bool file_read(int folder, const char *path, size_t limit, Buffer *contents, Error *error) {
    AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_errno(error, "cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, "%s is not a regular file", path);
    return file_read_descriptor(fd, limit, contents, error) || error_wrap(error, "%s", path);
}

bool file_replace(int folder, const char *path, const void *bytes, size_t size, mode_t mode, Error *error) {
    AUTO_FREE char *draft = string_format("%s.new", path);
    unlinkat(folder, draft, 0);
    AUTO_CLOSE int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && descriptor_write_all(fd, bytes, size) && fchmod(fd, mode) == 0 && fsync(fd) == 0 &&
        renameat(folder, draft, folder, path) == 0)
        return true;
    error_errno(error, "cannot write %s", path);
    unlinkat(folder, draft, 0);
    return false;
}

bool file_write_text(int folder, const char *path, const char *text, mode_t mode, Error *error) {
    AUTO_CLOSE int fd = openat(folder, path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC | (mode ? O_CREAT | O_TRUNC : 0), mode);
    return (fd >= 0 && descriptor_write_all(fd, text, strlen(text))) || error_errno(error, "cannot write %s", path);
}

const char *folder_next(DIR *folder) {
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

void folder_close(DIR **folder) {
    if (*folder)
        closedir(*folder);
    *folder = NULL;
}
