#include "cli/fs/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/fs/holes.h"
#include "cli/fs/native.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"

enum { COPY_CHUNK_BYTES = 128 << 10, SECOND_NS = 1000000000 };
enum { READ_FLAGS = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC };

// Opens a file that refused us. If it is the caller's own, its mode can be widened first.
static bool open_despite_mode(int folder, const char *name, mode_t rights, Opened *opened) {
    if (fstatat(folder, name, &opened->status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    mode_t mode = opened->status.st_mode & 07777;
    bool is_own = opened->status.st_uid == geteuid();
    if (is_own && fchmodat(folder, name, mode | rights, AT_SYMLINK_NOFOLLOW) == 0) {
        opened->fd = openat(folder, name, READ_FLAGS);
        if (opened->fd >= 0) {
            opened->unlocked = true;
            return true;
        }
        if (fchmodat(folder, name, mode, AT_SYMLINK_NOFOLLOW) != 0)
            return false;
    }
    errno = EACCES;
    return false;
}

bool opened_open(int folder, const char *name, mode_t rights, Opened *opened) {
    opened->unlocked = false;
    opened->fd = openat(folder, name, READ_FLAGS);
    if (opened->fd < 0 && errno == EACCES)
        return open_despite_mode(folder, name, rights, opened);
    if (opened->fd < 0)
        return false;
    if (fstat(opened->fd, &opened->status) != 0)
        return false;
    // A folder that can be read may still refuse a search or a write. No mode refuses root.
    mode_t mode = opened->status.st_mode & 07777;
    if ((mode & rights) != rights && opened->status.st_uid == geteuid() && geteuid() != 0)
        opened->unlocked = fchmod(opened->fd, mode | rights) == 0;
    return true;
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
    // One name at a time, since O_NOFOLLOW covers only the last of a path.
    int fd = -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_CLOSE int parent = fd;
        fd = openat(i == 0 ? folder : parent, names.items[i], READ_FLAGS);
        if (fd < 0)
            break;
    }
    return fd;
}

bool copy_rename(int folder, const char *name, int new_folder, const char *new_name) {
    if (native_rename_new(folder, name, new_folder, new_name))
        return true;
    if (errno != EACCES)
        return false;
    // Moving a folder rewrites its "..".
    AUTO_OPENED Opened moved = {.fd = -1};
    if (!opened_open(folder, name, S_IWUSR, &moved))
        return false;
    return native_rename_new(folder, name, new_folder, new_name);
}

typedef enum {
    MODES_KEPT,  // as the original's, but no file is setuid or setgid
    MODES_PLAIN, // the owner's and the others' bits alone, and the group gets what the others have
} CopyModes;

typedef struct {
    CopyModes modes;
    bool skips_unreadable; // what has vanished or is closed to us is left out, and is no failure
    bool tries_clones;     // until the file system says that it cannot
    size_t depth;
} Copy;

// One entry to copy. `path` is for messages.
typedef struct {
    int source, target; // folders
    const char *name, *new_name, *path;
} CopyEntry;

// These four set errno when they return false.

static bool copy_bytes(int source, int target) {
    AUTO_FREE char *chunk = memory_resize(NULL, COPY_CHUNK_BYTES, 1);
    Run run = {0};
    for (uint64_t done = 0;;) {
        ssize_t count = pread(source, chunk, holes_limit(source, &run, done, COPY_CHUNK_BYTES), (off_t)done);
        if (count <= 0)
            return count == 0;
        if (!holes_write(target, &run, chunk, (size_t)count))
            return false;
        done += (uint64_t)count;
    }
}

static bool copy_attributes(const Copy *copy, const Opened *original, int target) {
    const struct stat *status = &original->status;
    mode_t mode = status->st_mode & (S_ISDIR(status->st_mode) ? 07777 : 01777);
    // Under an ACL the group's bits show the ACL's mask, which neither kind of copy may hand to the group.
    if (copy->modes == MODES_PLAIN)
        mode = (mode & (S_IRWXU | S_IRWXO)) | (mode & S_IRWXO) << 3;
    else
        native_plain_mode(original->fd, &mode);
    // A time before 1970 is negative, but its nanoseconds must not be.
    int64_t nanoseconds = (native_modified(status) % SECOND_NS + SECOND_NS) % SECOND_NS;
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = status->st_mtime, .tv_nsec = nanoseconds}};
    if (futimens(target, times) != 0)
        return false;
    return fchmod(target, mode) == 0;
}

static bool copy_file(Copy *copy, const CopyEntry *entry, const Opened *original) {
    bool cloned = false;
    if (copy->tries_clones) {
        cloned = native_clone(original->fd, entry->target, entry->new_name);
        if (!cloned && (errno == EXDEV || errno == ENOTSUP))
            copy->tries_clones = false;
    }
    int flags = cloned ? O_RDONLY : O_WRONLY | O_CREAT | O_EXCL;
    AUTO_CLOSE int fd = openat(entry->target, entry->new_name, flags | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    if (!cloned && !copy_bytes(original->fd, fd))
        return false;
    return copy_attributes(copy, original, fd);
}

static bool copy_link(const CopyEntry *entry) {
    char text[PATH_MAX + 1] = "";
    if (readlinkat(entry->source, entry->name, text, PATH_MAX) < 0)
        return false;
    return symlinkat(text, entry->target, entry->new_name) == 0;
}

static bool copy_contents(Copy *copy, int source, int target, const char *path, Error *error);

static bool copy_folder(Copy *copy, const CopyEntry *entry, const Opened *original, Error *error) {
    if (mkdirat(entry->target, entry->new_name, 0700) != 0)
        return error_errno(error, "cannot copy %s", entry->path);
    AUTO_CLOSE int folder = tree_open(entry->target, entry->new_name);
    if (folder < 0)
        return error_errno(error, "cannot copy %s", entry->path);
    if (!copy_contents(copy, original->fd, folder, entry->path, error))
        return false;
    // Last, since filling the folder moves its time, and its mode may forbid filling it.
    if (!copy_attributes(copy, original, folder))
        return error_errno(error, "cannot copy %s", entry->path);
    return true;
}

// Decides, by errno, whether an entry that could not be read is left out or fails the copy.
static bool skip_or_fail(const Copy *copy, const CopyEntry *entry, Error *error) {
    if (copy->skips_unreadable && (errno == ENOENT || errno == EACCES))
        return true;
    return error_errno(error, "cannot read %s", entry->path);
}

static bool copy_entry(Copy *copy, const CopyEntry *entry, Error *error) {
    struct stat status;
    if (fstatat(entry->source, entry->name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return skip_or_fail(copy, entry, error);
    if (S_ISLNK(status.st_mode)) {
        if (!copy_link(entry))
            return error_errno(error, "cannot copy %s", entry->path);
        return true;
    }
    // A pipe, socket or device holds no data.
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return true;
    AUTO_OPENED Opened original = {.fd = -1};
    if (!opened_open(entry->source, entry->name, S_ISDIR(status.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR, &original))
        return skip_or_fail(copy, entry, error);
    // From here on, what counts is what was opened: the name may have been given to something else meanwhile.
    if (!S_ISREG(original.status.st_mode))
        return copy_folder(copy, entry, &original, error);
    if (!copy_file(copy, entry, &original))
        return error_errno(error, "cannot copy %s", entry->path);
    return true;
}

static bool copy_contents(Copy *copy, int source, int target, const char *path, Error *error) {
    if (copy->depth == TREE_MAX_DEPTH)
        return error_set(error, "folders are nested more than %d deep: %s", TREE_MAX_DEPTH, path);
    AUTO_LIST StringList names = {0};
    if (!tree_list_names(source, &names))
        return error_errno(error, "cannot list %s", path);
    copy->depth++;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        AUTO_FREE char *below = path_join(path, name);
        CopyEntry entry = {.source = source, .target = target, .name = name, .new_name = name, .path = below};
        if (!copy_entry(copy, &entry, error))
            return false;
    }
    copy->depth--;
    return true;
}

bool copy_tree(int source, int target, Error *error) {
    Copy copy = {.modes = MODES_KEPT, .skips_unreadable = true, .tries_clones = true};
    return copy_contents(&copy, source, target, ".", error);
}

bool copy_as_own(int source, const char *name, int target, const char *new_name, Error *error) {
    // No clones: on macOS one would bring along the flags and extended attributes that the other account chose.
    Copy copy = {.modes = MODES_PLAIN, .skips_unreadable = false, .tries_clones = false};
    CopyEntry entry = {.source = source, .target = target, .name = name, .new_name = new_name, .path = name};
    return copy_entry(&copy, &entry, error);
}
