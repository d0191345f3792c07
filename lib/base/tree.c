#include "lib/base/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/platform.h"

int tree_open(int folder, const char *name) {
    return openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool tree_list_names(int folder, StringList *names) {
    // A descriptor of its own, since reading a folder moves its position.
    AUTO_CLOSE int fd = tree_open(folder, ".");
    if (fd < 0)
        return false;
    DIR *listing = fdopendir(fd);
    if (!listing)
        return false;
    descriptor_take(&fd); // closedir closes it
    for (;;) {
        // Only errno tells a failure from the end.
        errno = 0;
        const char *name = folder_next(listing);
        if (!name)
            break;
        list_add(names, name);
    }
    int failure = errno;
    closedir(listing);
    list_sort(names);
    errno = failure;
    return failure == 0;
}

bool tree_holds(const char *folder, const char *name) {
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    return lstat(path, &(struct stat){0}) == 0;
}

// All names are read before any is acted on, so that deleting or renaming one cannot disturb the listing.
static bool read_names(int folder, StringList *names, Error *error) {
    if (!tree_list_names(folder, names))
        return error_errno(error, "cannot list a folder");
    return true;
}

static bool walk(int folder, int depth, TreeVisitor *visit, void *context, Error *error) {
    if (depth > TREE_MAX_DEPTH) {
        error_set(error, "folders are nested more than %d deep", TREE_MAX_DEPTH);
        error->code = ELOOP;
        return false;
    }
    AUTO_LIST StringList names = {0};
    if (!read_names(folder, &names, error))
        return error->code == EACCES;
    bool succeeded = true;
    Error later; // takes each failure after the first
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        if (fstatat(folder, names.items[i], &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (!visit(folder, names.items[i], &status, context, succeeded ? error : &later))
            succeeded = false;
        if (!S_ISDIR(status.st_mode))
            continue;
        // Opened only now, since the visitor may have changed its mode or replaced it.
        AUTO_CLOSE int below = tree_open(folder, names.items[i]);
        if (below < 0)
            continue;
        if (!walk(below, depth + 1, visit, context, succeeded ? error : &later))
            succeeded = false;
    }
    return succeeded;
}

bool tree_walk(int folder, TreeVisitor *visit, void *context, Error *error) {
    return walk(folder, 0, visit, context, error);
}

// Each level of a deletion holds a descriptor, so the depth is bounded. A folder that lies deeper is moved up to the
// top, where another pass deletes it.
typedef struct {
    int top;
    unsigned moved_up; // counts the names that such folders have taken
    bool has_moved;
    TreeFilter *filter; // NULL unless it is a pruning
} Removal;

static bool remove_contents(Removal *removal, int folder, int depth, Error *error);

static bool move_to_top(Removal *removal, int folder, const char *name, Error *error) {
    for (;;) {
        // Making an empty folder finds a free name, and the rename then replaces it.
        AUTO_FREE char *new_name = string_format(".deep-%u", removal->moved_up++);
        if (mkdirat(removal->top, new_name, 0700) != 0 && errno == EEXIST)
            continue;
        if (renameat(folder, name, removal->top, new_name) != 0 && errno != ENOENT)
            return error_errno(error, "cannot move %s", name);
        removal->has_moved = true;
        return true;
    }
}

// This fails on another user's folder, which may be open to us all the same. If it is not, the deletion says so.
static void give_owner_access(int folder, const char *name) {
    (void)!fchmodat(folder, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
}

// Only rmdir tells every mount point from a folder, bind mounts included, and it does so before it looks inside.
static bool check_not_mounted(int folder, const char *name, Error *error) {
    if (unlinkat(folder, name, AT_REMOVEDIR) == 0 || errno == ENOTEMPTY || errno == EEXIST || errno == ENOENT)
        return true;
    if (errno != EBUSY)
        return error_errno(error, "cannot remove %s", name);
    return error_errno(error, "something is mounted at %s; unmount it first", name);
}

static bool goes_on_after(const Removal *removal, const Error *error) {
    return removal->filter && (error->code == EPERM || error->code == ENOTEMPTY);
}

static bool remove_entry(Removal *removal, int folder, const char *name, int depth, Error *error) {
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        if (errno == ENOENT)
            return true;
        return error_errno(error, "cannot remove %s", name);
    }
    if (removal->filter) {
        if (!removal->filter(folder, name, &status))
            return true;
        platform_unlock(folder, name);
    }
    bool is_folder = S_ISDIR(status.st_mode);
    if (is_folder) {
        if (!check_not_mounted(folder, name, error) && !goes_on_after(removal, error))
            return false;
        if ((status.st_mode & S_IRWXU) != S_IRWXU)
            give_owner_access(folder, name);
        if (depth >= TREE_MAX_DEPTH)
            return move_to_top(removal, folder, name, error);
        // A folder that cannot be opened can still be removed, if it is empty.
        AUTO_CLOSE int below = tree_open(folder, name);
        if (below >= 0 && !remove_contents(removal, below, depth + 1, error))
            return false;
    }
    if (unlinkat(folder, name, is_folder ? AT_REMOVEDIR : 0) != 0 && errno != ENOENT)
        return error_errno(error, "cannot remove %s", name);
    return true;
}

static bool remove_contents(Removal *removal, int folder, int depth, Error *error) {
    AUTO_LIST StringList names = {0};
    if (!read_names(folder, &names, error))
        return false;
    for (size_t i = 0; i < names.count; i++)
        if (!remove_entry(removal, folder, names.items[i], depth, error) && !goes_on_after(removal, error))
            return false;
    return true;
}

bool tree_prune(int folder, TreeFilter *filter, Error *error) {
    Removal removal = {.top = folder, .filter = filter};
    do {
        removal.has_moved = false;
        if (!remove_contents(&removal, folder, 0, error))
            return false;
    } while (removal.has_moved);
    return true;
}

bool tree_empty(int folder, Error *error) {
    return tree_prune(folder, NULL, error);
}

bool tree_remove(int folder, const char *name, Error *error) {
    struct stat status;
    bool is_folder = fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode);
    // A folder is emptied as a tree of its own, so that what lies too deep is moved up inside it, and not beside it.
    if (is_folder) {
        if (!check_not_mounted(folder, name, error))
            return false;
        give_owner_access(folder, name);
        AUTO_CLOSE int below = tree_open(folder, name);
        if (below >= 0 && !tree_empty(below, error))
            return false;
    }
    return remove_entry(&(Removal){.top = folder}, folder, name, 0, error);
}
