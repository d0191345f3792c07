// openat2, and a chmod with a set-ID bit. Either could make a set-ID file, which in an idmapped share would run as the
// caller, and a filter cannot see enough to tell. The guest has the session's account and Landlock rules, as the
// process that asks has, so it can make the harmless ones in its place.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/inside/guest/linux/call.h"
#include "helper/inside/guest/trust.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/confine/linux/seccomp.h"

enum { MAX_HOW_BYTES = 4096, MAX_STATUS_BYTES = 1 << 16 };

// Returns 0, or the answer.
static int read_how(const Call *call, const CallPath *path, struct open_how *how) {
    uint64_t size = call_argument(call, path->rest + 1);
    if (size < sizeof *how)
        return -EINVAL;
    if (size > MAX_HOW_BYTES)
        return -E2BIG;
    char bytes[MAX_HOW_BYTES];
    if (!call_read(call, call_argument(call, path->rest), bytes, size))
        return -EFAULT;
    // The fields of a later kernel must be unused.
    for (size_t i = sizeof *how; i < size; i++)
        if (bytes[i])
            return -E2BIG;
    memcpy(how, bytes, sizeof *how);
    return 0;
}

static mode_t callers_umask(const Call *call) {
    AUTO_FREE char *path = string_format("/proc/%u/status", call->notification.pid);
    AUTO_BUFFER Buffer status = {0};
    file_read(AT_FDCWD, path, MAX_STATUS_BYTES, &status, &(Error){0});
    const char *line = strstr(buffer_text(&status), "\nUmask:");
    return line ? (mode_t)strtoul(line + strlen("\nUmask:"), NULL, 8) : 077;
}

// Returns what is there, opened with no effect on it, or -1.
static int peek(const CallPath *path, const struct open_how *how) {
    uint64_t flags = O_PATH | (how->flags & (O_NOFOLLOW | O_DIRECTORY));
    return call_open(path, (struct open_how){.flags = flags, .resolve = how->resolve});
}

// Returns 0 if the guest can open it for the caller. ENOSYS makes a program fall back on openat.
static int check_target(const CallPath *path, const struct open_how *how) {
    AUTO_CLOSE int target = peek(path, how);
    bool met_magic_link =
        target < 0 && errno == ELOOP && !(how->resolve & (RESOLVE_NO_SYMLINKS | RESOLVE_NO_MAGICLINKS));
    if (met_magic_link)
        return -ENOSYS;
    struct stat status;
    if (target < 0 || fstat(target, &status) != 0)
        return 0;
    // The guest must never wait, as for a pipe's other end.
    if (S_ISFIFO(status.st_mode) && !(how->flags & O_NONBLOCK))
        return -ENOSYS;
    bool can_be_read = S_ISDIR(status.st_mode) || S_ISREG(status.st_mode);
    return how->flags & O_PATH && !can_be_read ? -ENOSYS : 0;
}

static int open_for_caller(const Call *call, const CallPath *path, struct open_how how) {
    // The kernel cannot give a process a descriptor that only names a path, so it gets one that can read.
    how.flags = (how.flags & ~(uint64_t)O_PATH) | O_NONBLOCK | O_NOCTTY;
    if (how.mode == 0)
        return call_open(path, how);
    mode_t own_umask = umask(callers_umask(call));
    int fd = call_open(path, how);
    umask(own_umask);
    return fd;
}

int answer_openat2(const Call *call) {
    AUTO_CALL_PATH CallPath path = {.folder = -1};
    if (!call_read_path(call, 0, &path))
        return -ENOSYS;
    struct open_how how;
    int refusal = read_how(call, &path, &how);
    if (refusal)
        return refusal;
    if (how.mode & (S_ISUID | S_ISGID))
        return -EPERM;
    if (how.flags & O_PATH && how.flags & ~(uint64_t)(O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC))
        return -EINVAL;
    if (!call_open_folder(call, &path))
        return -errno;
    refusal = check_target(&path, &how);
    if (refusal)
        return refusal;
    AUTO_CLOSE int fd = open_for_caller(call, &path, how);
    // The lease that it has met may be the guest's own.
    if (fd < 0 && errno == EWOULDBLOCK && trust_fill())
        fd = open_for_caller(call, &path, how);
    if (fd < 0)
        return how.flags & O_PATH && errno == EACCES ? -ENOSYS : -errno;
    if (!(how.flags & O_NONBLOCK) && fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK) != 0)
        return -errno;
    return call_return_file(call, fd, how.flags & O_CLOEXEC);
}

// The C library changes the mode of an open file by way of /proc/self/fd.
static int open_for_chmod(const Call *call, const CallPath *path, int flags) {
    if (!path->text[0])
        return fcntl(path->folder, F_DUPFD_CLOEXEC, 0);
    const char *own = path_below(path->text, "/proc/self");
    AUTO_FREE char *text = own ? string_format("/proc/%u/%s", call->notification.pid, own) : string_copy(path->text);
    return openat(path->folder, text, O_PATH | O_CLOEXEC | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0));
}

// On a folder the bits give no rights: new files there only get its group.
int answer_chmod(const Call *call) {
    AUTO_CALL_PATH CallPath path = {.folder = -1};
    if (!call_read_path(call, 0, &path))
        return -EPERM;
    if (!call_open_folder(call, &path))
        return errno == ENOSYS ? -EPERM : -errno;
    int number = call->notification.data.nr;
    int flags = number == CALL_FCHMODAT2 ? (int)call_argument(call, path.rest + 1) : 0;
    if (!path.text[0] && number != SYS_fchmod && !(flags & AT_EMPTY_PATH))
        return -ENOENT;
    AUTO_CLOSE int target = open_for_chmod(call, &path, flags);
    struct stat status;
    if (target < 0 || fstat(target, &status) != 0)
        return -errno;
    if (!S_ISDIR(status.st_mode))
        return -EPERM;
    // By its descriptor, so that no file can have taken the folder's place.
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", target);
    return chmod(link, (mode_t)call_argument(call, path.rest) & 07777) == 0 ? 0 : -errno;
}
