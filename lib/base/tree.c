#include "lib/base/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/file.h"

int tree_open(int folder, const char *name) {
    return openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool tree_list_names(int folder, StringList *names) {
    AUTO_CLOSE int fd = tree_open(folder, ".");
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return false;
    descriptor_take(&fd);
    for (const char *name = NULL; errno = 0, (name = folder_next(listing));)
        list_add(names, name);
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

// All at once, so that what is done to one entry cannot disturb the listing.
static bool read_names(int folder, StringList *names, Error *error) {
    return tree_list_names(folder, names) || error_errno(error, "cannot list a folder");
}

static bool walk(int folder, int depth, TreeVisitor *visit, void *context, Error *error) {
    AUTO_LIST StringList names = {0};
    if (depth > TREE_MAX_DEPTH) {
        error_set(error, "folders are nested more than %d deep", TREE_MAX_DEPTH);
        error->code = ELOOP;
        return false;
    }
    if (!read_names(folder, &names, error))
        return error->code == EACCES;
    bool whole = true;
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        if (fstatat(folder, names.items[i], &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        Error later;
        whole &= visit(folder, names.items[i], &status, context, whole ? error : &later);
        AUTO_CLOSE int below = S_ISDIR(status.st_mode) ? tree_open(folder, names.items[i]) : -1;
        whole &= below < 0 || walk(below, depth + 1, visit, context, whole ? error : &later);
    }
    return whole;
}

bool tree_walk(int folder, TreeVisitor *visit, void *context, Error *error) {
    return walk(folder, 0, visit, context, error);
}

typedef struct {
    int top;
    unsigned hoisted; // how many folders were moved up to the top, because they lay too deep
} Removal;

static bool empty(Removal *removal, int folder, int depth, Error *error);

static bool hoist(Removal *removal, int folder, const char *name) {
    for (;;) {
        AUTO_FREE char *place = string_format(".deep-%u", removal->hoisted++);
        if (mkdirat(removal->top, place, 0700) == 0 || errno != EEXIST)
            return renameat(folder, name, removal->top, place) == 0;
    }
}

static bool remove_entry(Removal *removal, int folder, const char *name, int depth, Error *error) {
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || error_errno(error, "cannot remove %s", name);
    if (S_ISDIR(status.st_mode)) {
        if ((status.st_mode & S_IRWXU) != S_IRWXU)
            (void)!fchmodat(folder, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
        if (depth >= TREE_MAX_DEPTH)
            return hoist(removal, folder, name) || error_errno(error, "cannot move %s", name);
        AUTO_CLOSE int below = tree_open(folder, name);
        if (below >= 0 && !empty(removal, below, depth + 1, error))
            return false;
    }
    return unlinkat(folder, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0) == 0 || errno == ENOENT ||
           error_errno(error, "cannot remove %s", name);
}

static bool empty(Removal *removal, int folder, int depth, Error *error) {
    AUTO_LIST StringList names = {0};
    bool whole = read_names(folder, &names, error);
    for (size_t i = 0; whole && i < names.count; i++)
        whole = remove_entry(removal, folder, names.items[i], depth, error);
    return whole;
}

bool tree_empty(int folder, Error *error) {
    for (Removal removal = {folder};;) {
        unsigned before = removal.hoisted;
        if (!empty(&removal, folder, 0, error))
            return false;
        if (removal.hoisted == before)
            return true;
    }
}

bool tree_remove(int folder, const char *name, Error *error) {
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode)) {
        (void)!fchmodat(folder, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
        AUTO_CLOSE int below = tree_open(folder, name);
        if (below >= 0 && !tree_empty(below, error))
            return false;
    }
    return remove_entry(&(Removal){folder}, folder, name, 0, error);
}
