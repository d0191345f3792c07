// A stand-in is a mount, which the kernel will not remove or replace. That would leave `sed -i`, `git stash` and the
// like half done. So the guest does the nearest thing: it empties one that is removed, and fills one that is replaced.
//
// Every other such call goes on as it stands. No access rests on any of this.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "helper/inside/guest/linux/call.h"
#include "helper/inside/guest/stand_ins.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"

enum { MAX_MOVED_BYTES = 16 << 20 };

// The stand-in at this path, or NULL. Most paths are told by their last name alone.
static FileCopy *find_copy(const Call *call, CallPath *path) {
    if (!stand_ins_have_name(path_name(path->text)))
        return NULL;
    if (!call_open_folder(call, path))
        return NULL;
    struct statx status;
    if (statx(path->folder, path->text, AT_SYMLINK_NOFOLLOW, STATX_INO, &status) != 0)
        return NULL;
    // The account's own name for it, in its home, is an ordinary one.
    if (!(status.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return NULL;
    return stand_ins_find(makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino);
}

// A plain open makes it anew too, and that is not held.
static bool is_removed(const FileCopy *copy) {
    struct stat status;
    return copy->was_removed && fstat(copy->fd, &status) == 0 && status.st_size == 0;
}

static int open_plainly(const CallPath *path, int flags) {
    struct open_how how = {.flags = (unsigned)flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY};
    how.mode = flags & O_CREAT ? 0600 : 0;
    return call_open(path, how);
}

// Through the path, so that a stand-in which is read-only stays so.
static int open_emptied(const CallPath *path, int flags) {
    return open_plainly(path, flags | O_TRUNC);
}

static int remove_copy(const CallPath *path, FileCopy *copy) {
    AUTO_CLOSE int fd = open_emptied(path, O_WRONLY);
    if (fd < 0)
        return -errno;
    copy->was_removed = true;
    return 0;
}

int answer_unlink(const Call *call) {
    AUTO_CALL_PATH CallPath path = {.folder = -1};
    if (!call_read_path(call, 0, &path))
        return CALL_GOES_ON;
    if (call->notification.data.nr == SYS_unlinkat && (int)call_argument(call, path.rest) != 0)
        return CALL_GOES_ON;
    FileCopy *copy = find_copy(call, &path);
    return copy ? remove_copy(&path, copy) : CALL_GOES_ON;
}

int answer_exclusive_open(const Call *call) {
    AUTO_CALL_PATH CallPath path = {.folder = -1};
    if (!call_read_path(call, 0, &path))
        return CALL_GOES_ON;
    int flags = (int)call_argument(call, path.rest);
    FileCopy *copy = flags & O_EXCL ? find_copy(call, &path) : NULL;
    if (!copy || !is_removed(copy))
        return CALL_GOES_ON;
    AUTO_CLOSE int fd = open_emptied(&path, flags & (O_ACCMODE | O_APPEND));
    if (fd < 0)
        return -errno;
    copy->was_removed = false;
    return call_return_file(call, fd, flags & O_CLOEXEC);
}

// Returns 0, or the answer.
static int copy_contents(const CallPath *from, const CallPath *to, int creation) {
    AUTO_CLOSE int source = open_plainly(from, O_RDONLY);
    struct stat status;
    if (source < 0 || fstat(source, &status) != 0)
        return errno == ELOOP ? -EBUSY : -errno;
    AUTO_BUFFER Buffer contents = {0};
    if (!S_ISREG(status.st_mode))
        return -EBUSY;
    if (!file_read_descriptor(source, MAX_MOVED_BYTES, &contents, &(Error){0}))
        return -EBUSY;
    AUTO_CLOSE int target = open_emptied(to, O_WRONLY | creation);
    if (target < 0)
        return -errno;
    if (!descriptor_write_all(target, contents.data, contents.length))
        return -errno;
    fchmod(target, status.st_mode & 0777);
    return 0;
}

int answer_rename(const Call *call) {
    AUTO_CALL_PATH CallPath from = {.folder = -1};
    AUTO_CALL_PATH CallPath to = {.folder = -1};
    if (!call_read_path(call, 0, &from) || !call_read_path(call, from.rest, &to))
        return CALL_GOES_ON;
    FileCopy *source = find_copy(call, &from);
    FileCopy *target = find_copy(call, &to);
    if (source == target)
        return CALL_GOES_ON;
    unsigned flags = call->notification.data.nr == SYS_renameat2 ? (unsigned)call_argument(call, to.rest) : 0;
    if (flags & ~(unsigned)RENAME_NOREPLACE)
        return CALL_GOES_ON;
    if (flags && target && !is_removed(target))
        return -EEXIST;
    if (!call_open_folder(call, &from) || !call_open_folder(call, &to))
        return CALL_GOES_ON;
    int failure = copy_contents(&from, &to, target ? 0 : O_CREAT | (flags ? O_EXCL : 0));
    if (failure)
        return failure;
    if (target)
        target->was_removed = false;
    if (source)
        return remove_copy(&from, source);
    return unlinkat(from.folder, from.text, 0) == 0 ? 0 : -errno;
}
