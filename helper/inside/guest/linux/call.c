// Reading a held call's arguments from the process that made it.
#include "helper/inside/guest/linux/call.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/text.h"

// No page is smaller.
enum { PAGE_BYTES = 4096 };

// These have no folder before their paths, which start from the working directory.
static const int plain_calls[] = {
#ifdef SYS_open
    SYS_open,  SYS_stat,   SYS_lstat, SYS_access, SYS_unlink, SYS_rename, SYS_chmod,
#endif
    SYS_chdir, SYS_execve,
};

uint64_t call_argument(const Call *call, unsigned index) {
    return call->notification.data.args[index];
}

bool call_read(const Call *call, uint64_t address, void *bytes, size_t size) {
    struct iovec ours = {.iov_base = bytes, .iov_len = size};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is the other process's
    struct iovec theirs = {.iov_base = (void *)(uintptr_t)address, .iov_len = size};
    return process_vm_readv((pid_t)call->notification.pid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

// A page at a time, since the one after the text may not exist.
bool call_read_text(const Call *call, uint64_t address, char text[PATH_MAX]) {
    for (size_t length = 0; length < PATH_MAX;) {
        size_t step = PAGE_BYTES - (address + length) % PAGE_BYTES;
        if (step > PATH_MAX - length)
            step = PATH_MAX - length;
        if (!call_read(call, address + length, text + length, step))
            break;
        if (memchr(text + length, '\0', step))
            return true;
        length += step;
    }
    text[0] = '\0';
    return false;
}

static bool is_plain(const Call *call) {
    for (size_t i = 0; i < COUNT_OF(plain_calls); i++)
        if (plain_calls[i] == call->notification.data.nr)
            return true;
    return false;
}

bool call_read_path(const Call *call, unsigned first, CallPath *path) {
    path->rest = first;
    path->callers_folder = is_plain(call) ? AT_FDCWD : (int)call_argument(call, path->rest++);
    if (call->notification.data.nr == SYS_fchmod) {
        path->text[0] = '\0';
        return true;
    }
    return call_read_text(call, call_argument(call, path->rest++), path->text);
}

static char *folder_link(const Call *call, const CallPath *path) {
    if (path->callers_folder == AT_FDCWD)
        return string_format("/proc/%u/cwd", call->notification.pid);
    return string_format("/proc/%u/fd/%d", call->notification.pid, path->callers_folder);
}

static bool shares_our_root(const Call *call) {
    AUTO_FREE char *link = string_format("/proc/%u/root", call->notification.pid);
    struct stat theirs;
    struct stat ours;
    if (stat(link, &theirs) != 0 || stat("/", &ours) != 0)
        return false;
    return theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

bool call_open_folder(const Call *call, CallPath *path) {
    if (call->may_change_root && !shares_our_root(call)) {
        errno = ENOSYS;
        return false;
    }
    AUTO_FREE char *link = folder_link(call, path);
    descriptor_close(&path->folder);
    path->folder = open(link, O_PATH | O_CLOEXEC);
    // An absolute path needs none.
    if (path->folder >= 0 || path->text[0] == '/')
        return true;
    errno = errno == ENOENT ? EBADF : errno;
    return false;
}

int call_open(const CallPath *path, struct open_how how) {
    how.resolve |= RESOLVE_NO_MAGICLINKS;
    how.flags |= O_CLOEXEC;
    AUTO_CLOSE int fd = (int)syscall(SYS_openat2, path->folder, path->text, &how, sizeof how);
    struct statfs system;
    if (fd < 0 || fstatfs(fd, &system) != 0)
        return -1;
    if (system.f_type == PROC_SUPER_MAGIC) {
        errno = ENOSYS;
        return -1;
    }
    return descriptor_take(&fd);
}

void call_path_close(CallPath *path) {
    descriptor_close(&path->folder);
}

// An empty path stands for the descriptor itself.
char *call_absolute_path(const Call *call, const CallPath *path) {
    const char *text = path->text;
    if (text[0] == '/')
        return string_copy(text);
    AUTO_FREE char *link = folder_link(call, path);
    char base[PATH_MAX] = "";
    if (readlink(link, base, sizeof base - 1) < 0)
        return string_copy(text);
    if (!text[0])
        return string_copy(base);
    return string_format("%s/%s", base, text_starts_with(text, "./") ? text + strlen("./") : text);
}

int call_return_file(const Call *call, int fd, bool closes_on_exec) {
    struct seccomp_notif_addfd gift = {
        .id = call->notification.id,
        .flags = SECCOMP_ADDFD_FLAG_SEND,
        .srcfd = (uint32_t)fd,
        .newfd_flags = closes_on_exec ? O_CLOEXEC : 0,
    };
    // A signal that interrupted this could leave the caller with a result, and no descriptor to go with it.
    sigset_t all;
    sigset_t usual;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &usual);
    int answer = ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift) >= 0 ? CALL_ANSWERED : -errno;
    sigprocmask(SIG_SETMASK, &usual, NULL);
    return answer;
}
