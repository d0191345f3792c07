#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/draft.h"

bool file_read_descriptor(int fd, size_t limit, Buffer *contents, Error *error) {
    for (size_t total = 0; total <= limit;) {
        // Each read asks for twice as much as the last, so a large file takes few of them.
        size_t step = 4096 + total;
        ssize_t count = read(fd, buffer_reserve(contents, step), step);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return error_errno(error, "cannot read");
        if (count == 0)
            return true;
        buffer_commit(contents, (size_t)count);
        total += (size_t)count;
    }
    errno = EFBIG;
    return error_errno(error, "over the limit of %zu bytes", limit);
}

bool file_read(int folder, const char *path, size_t limit, Buffer *contents, Error *error) {
    // What it is can be checked only once it is open. These flags keep a FIFO or a terminal harmless until then.
    AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot open %s", path);
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_errno(error, "cannot examine %s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, "%s is not a regular file", path);
    if (!file_read_descriptor(fd, limit, contents, error))
        return error_wrap(error, "%s", path);
    return true;
}

// On macOS fsync lets the drive reorder what it has been given. A barrier forbids that, and costs far less than
// F_FULLFSYNC, which would also wait for the drive's cache to empty. Not every file system has it.
static bool write_before_what_follows(int fd) {
#ifdef F_BARRIERFSYNC
    if (fcntl(fd, F_BARRIERFSYNC) == 0)
        return true;
#endif
    return fsync(fd) == 0;
}

bool file_replace(int folder, const char *path, const void *bytes, size_t size, mode_t mode, Error *error) {
    AUTO_FREE char *name = string_format("%s.new", path);
    AUTO_DRAFT Draft draft = {0};
    // It is private until it is whole. fchmod then sets the mode exactly, whatever the umask.
    if (!draft_create(&draft, folder, name, 0600))
        return error_errno(error, "cannot write %s", path);
    if (!descriptor_write_all(draft.fd, bytes, size))
        return error_errno(error, "cannot write %s", path);
    if (fchmod(draft.fd, mode) != 0)
        return error_errno(error, "cannot set the mode of %s", path);
    // The contents must reach the disk before the name does, or a power cut could leave an empty file.
    if (!write_before_what_follows(draft.fd))
        return error_errno(error, "cannot write %s to the disk", path);
    if (!draft_commit(&draft, path))
        return error_errno(error, "cannot put %s in place", path);
    return true;
}

bool file_write_text(int folder, const char *path, const char *text, mode_t mode, Error *error) {
    int creation = mode ? O_CREAT | O_TRUNC : 0;
    AUTO_CLOSE int fd = openat(folder, path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC | creation, mode);
    if (fd < 0)
        return error_errno(error, "cannot open %s for writing", path);
    if (!descriptor_write_all(fd, text, strlen(text)))
        return error_errno(error, "cannot write %s", path);
    return true;
}

const char *folder_next(DIR *folder) {
    if (!folder)
        return NULL;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

void folder_close(DIR **folder) {
    if (*folder)
        closedir(*folder);
    *folder = NULL;
}
