#include "cli/fs/aside.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/copy.h"
#include "cli/fs/native.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"

static char *place_path(const Aside *aside, int place) {
    if (place == 0)
        return path_join(caller_state_folder(), ASIDE_IN_STATE);
    return string_format(place == 1 ? "%s" ASIDE_NAME : "%s/" ASIDE_NAME, aside->project);
}

// An agent may have made a folder of this name, so it must be the caller's own, and no link.
static int open_place(const char *path) {
    AUTO_CLOSE int fd = tree_open(AT_FDCWD, path);
    if (fd < 0)
        return -1;
    struct stat status;
    if (fstat(fd, &status) != 0)
        return -1;
    if (status.st_uid == geteuid())
        return descriptor_take(&fd);
    errno = EACCES;
    return -1;
}

// Opens the folder that holds `relative` below a place, following no link. With `made`, it makes what is missing.
static int open_holder(const char *place, const char *relative, SyncSet *made) {
    bool is_new = made && mkdir(place, 0700) == 0;
    AUTO_CLOSE int folder = open_place(place);
    if (is_new && folder >= 0) {
        AUTO_CLOSE int above = tree_open(folder, "..");
        if (above >= 0)
            sync_set_add(made, above);
    }
    AUTO_LIST StringList names = {0};
    list_split(&names, relative, '/');
    for (size_t i = 0; folder >= 0 && i + 1 < names.count; i++) {
        if (made && mkdirat(folder, names.items[i], 0700) == 0)
            sync_set_add(made, folder);
        else if (made && errno != EEXIST)
            return -1;
        AUTO_CLOSE int parent = folder;
        folder = tree_open(parent, names.items[i]);
    }
    return descriptor_take(&folder);
}

// Removes the folders above `relative` that hold nothing, and the place itself if it does not. Leaves errno as it was.
static void remove_empty_holders(const char *place, const char *relative) {
    int saved = errno;
    AUTO_FREE char *rest = string_copy(relative);
    for (char *slash = strrchr(rest, '/'); slash; slash = strrchr(rest, '/')) {
        *slash = '\0';
        AUTO_CLOSE int folder = open_holder(place, rest, NULL);
        if (folder >= 0 && unlinkat(folder, path_name(rest), AT_REMOVEDIR) != 0 && errno != ENOENT)
            break;
    }
    rmdir(place);
    errno = saved;
}

static bool move(Transaction *transaction, int from, const char *name, int to, const char *new_name) {
    transaction_require_acting(transaction);
    if (!copy_rename(from, name, to, new_name))
        return false;
    sync_set_add(&transaction->unsynced, from);
    sync_set_add(&transaction->unsynced, to);
    return true;
}

static bool put_in(const char *place, Transaction *transaction, int folder, const char *name, const char *relative) {
    AUTO_CLOSE int holder = open_holder(place, relative, &transaction->unsynced);
    if (holder < 0)
        return false;
    return move(transaction, folder, name, holder, path_name(relative));
}

bool aside_put(Aside *aside, Transaction *transaction, int folder, const char *path, const char *label_path) {
    AUTO_FREE char *relative = path_join(aside->label, label_path);
    // The place that worked last is tried first.
    for (int tries = 0; tries < ASIDE_PLACES; tries++) {
        int number = (aside->place + tries) % ASIDE_PLACES;
        AUTO_FREE char *place = place_path(aside, number);
        if (put_in(place, transaction, folder, path_name(path), relative)) {
            aside->place = number;
            list_adopt(&aside->moved, path_join(place, relative));
            return true;
        }
        remove_empty_holders(place, relative);
    }
    return false;
}

// Where something lies aside.
typedef struct {
    char *place, *relative;
    int holder;
} Found;

static void found_free(Found *found) {
    memory_release(&found->place);
    memory_release(&found->relative);
    descriptor_close(&found->holder);
}

static bool find_under(const Aside *aside, const char *label, const char *path, ino_t inode, Found *found) {
    for (int number = 0; number < ASIDE_PLACES; number++) {
        found_free(found);
        found->place = place_path(aside, number);
        found->relative = path_join(label, path);
        found->holder = open_holder(found->place, found->relative, NULL);
        if (found->holder < 0)
            continue;
        struct stat status;
        if (fstatat(found->holder, path_name(path), &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (status.st_ino == inode)
            return true;
    }
    return false;
}

static bool find_of_change(const Aside *aside, const char *label, const char *path, ino_t inode, Found *found) {
    AUTO_FREE char *waiting = path_join(label, ASIDE_WAITING);
    return find_under(aside, label, path, inode, found) || find_under(aside, waiting, path, inode, found);
}

static bool find(const Aside *aside, const char *path, ino_t inode, Found *found) {
    for (size_t i = 0; aside->others && i < aside->others->count; i++)
        if (find_of_change(aside, aside->others->items[i], path, inode, found))
            return true;
    return aside->moved.count && find_of_change(aside, aside->label, path, inode, found);
}

bool aside_holds(const Aside *aside, const char *path, ino_t inode) {
    AUTO(found_free) Found found = {.holder = -1};
    return find(aside, path, inode, &found);
}

bool aside_has_label(const Aside *aside, const char *label) {
    for (int number = 0; number < ASIDE_PLACES; number++) {
        AUTO_FREE char *place = place_path(aside, number);
        if (tree_holds(place, label))
            return true;
    }
    return false;
}

bool aside_take(Aside *aside, Transaction *transaction, int folder, const char *path, ino_t inode) {
    AUTO(found_free) Found found = {.holder = -1};
    if (!find(aside, path, inode, &found)) {
        errno = ENOENT;
        return false;
    }
    if (!move(transaction, found.holder, path_name(path), folder, path_name(path)))
        return false;
    remove_empty_holders(found.place, found.relative);
    return true;
}

void aside_list(const Aside *aside, StringList *paths) {
    for (size_t i = 0; i < aside->moved.count; i++)
        if (lstat(aside->moved.items[i], &(struct stat){0}) == 0)
            list_add(paths, aside->moved.items[i]);
}

void aside_list_places(const char *project, StringList *paths) {
    for (int number = 0; number < ASIDE_PLACES; number++) {
        AUTO_FREE char *place = place_path(&(Aside){.project = project}, number);
        AUTO_CLOSE int folder = open_place(place);
        AUTO_LIST StringList labels = {0};
        if (folder >= 0 && tree_list_names(folder, &labels) && labels.count)
            list_add(paths, place);
    }
}

void aside_free(Aside *aside) {
    list_free(&aside->moved);
}
