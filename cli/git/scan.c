#include "cli/git/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/copy.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

enum { MAX_SEEN = 50000, MAX_DEPTH = 64 };

typedef struct {
    GitScan *scan;
    int fd;
    const char *path;
    const struct stat *status;
    int depth;
} Folder;

typedef bool FolderScan(const Folder *folder, Error *error);

static bool holds(int folder, const char *name, struct stat *status) {
    return fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

static void watch(GitScan *scan, const char *path, bool (*add)(Watch *watch, const char *path, Error *error)) {
    if (!scan->watch)
        return;
    Error error = {0};
    if (add(scan->watch, path, &error))
        return;
    if (error.code != ENOENT)
        scan->missed_a_watch = true;
}

static bool visit(const Folder *folder, const char *name, GitPart part, Error *error) {
    if (text_starts_with(name, SET_ASIDE_PREFIX))
        return true;
    GitFile file = {.folder = folder->fd, .name = name, .part = part};
    if (!holds(folder->fd, name, &file.status))
        return true;
    AUTO_FREE char *path = string_format("%s/%s", folder->path, name);
    file.path = path;
    if (S_ISREG(file.status.st_mode))
        watch(folder->scan, path, watch_add_file);
    return folder->scan->visit(&file, folder->scan->context, error);
}

// Scans a subfolder, even one whose mode an agent has set to shut out its owner.
static bool enter(const Folder *parent, const char *name, FolderScan *how, Error *error) {
    struct stat status;
    if (!holds(parent->fd, name, &status))
        return true;
    if (!S_ISDIR(status.st_mode))
        return visit(parent, name, GIT_PART_DETOUR, error);
    AUTO_FREE char *path = string_format("%s/%s", parent->path, name);
    AUTO_OPENED Opened opened = {.fd = -1};
    if (parent->depth == MAX_DEPTH)
        return error_set(error, "%s lies more than %d folders deep", path, MAX_DEPTH);
    if (!opened_open(parent->fd, name, S_IRWXU, &opened)) {
        // A folder that can be passed through but not listed would hide files from us and not from git. What we cannot
        // even pass through, the caller's git cannot either.
        if (errno == EACCES && faccessat(parent->fd, name, X_OK, 0) == 0)
            return error_set(error, "%s is closed", path);
        return true;
    }
    watch(parent->scan, path, watch_add);
    Folder folder = {
        .scan = parent->scan, .fd = opened.fd, .path = path, .status = &opened.status, .depth = parent->depth + 1};
    return how(&folder, error);
}

static bool list(const Folder *folder, StringList *names, Error *error) {
    tree_list_names(folder->fd, names);
    folder->scan->seen += names->count;
    if (folder->scan->seen > MAX_SEEN)
        return error_set(error, "%s brings the repository's hooks, submodules and worktrees over the limit of %d",
                         folder->path, MAX_SEEN);
    return true;
}

// From here on, `fine &=` runs every step even after a failure, so that one file cannot shield the others.

static bool scan_hooks(const Folder *folder, Error *error) {
    const struct stat *skipped = &folder->scan->skipped_hooks;
    if (folder->status->st_ino == skipped->st_ino && folder->status->st_dev == skipped->st_dev)
        return true;
    AUTO_LIST StringList names = {0};
    bool fine = list(folder, &names, error);
    for (size_t i = 0; i < names.count; i++)
        if (!text_ends_with(names.items[i], ".sample"))
            fine &= visit(folder, names.items[i], GIT_PART_HOOK, error);
    return fine;
}

static FolderScan scan_modules, scan_worktrees;

static bool scan_common_parts(const Folder *folder, Error *error) {
    bool fine = visit(folder, "config", GIT_PART_CONFIG, error);
    fine &= visit(folder, "config.worktree", GIT_PART_CONFIG, error);
    fine &= enter(folder, "hooks", scan_hooks, error);
    fine &= enter(folder, "modules", scan_modules, error);
    return fine;
}

static bool scan_repository(const Folder *folder, Error *error) {
    bool fine = visit(folder, "commondir", GIT_PART_DETOUR, error);
    fine &= scan_common_parts(folder, error);
    fine &= enter(folder, "worktrees", scan_worktrees, error);
    return fine;
}

// Without its commondir, a folder in .git/worktrees would be a repository of its own, so it is scanned as one.
static bool scan_worktree(const Folder *folder, Error *error) {
    bool fine = visit(folder, "commondir", GIT_PART_COMMONDIR, error);
    fine &= scan_common_parts(folder, error);
    return fine;
}

static bool scan_worktrees(const Folder *folder, Error *error) {
    AUTO_LIST StringList names = {0};
    if (!list(folder, &names, error))
        return false;
    bool fine = true;
    for (size_t i = 0; i < names.count; i++) {
        fine &= enter(folder, names.items[i], scan_worktree, error);
        fine &= visit(folder, names.items[i], GIT_PART_WORKTREE, error);
    }
    return fine;
}

// A submodule's name may hold slashes, so a folder with no HEAD may only be on the way to one.
static bool scan_module(const Folder *folder, Error *error) {
    if (holds(folder->fd, "HEAD", &(struct stat){0}))
        return scan_repository(folder, error);
    return scan_modules(folder, error);
}

static bool scan_modules(const Folder *folder, Error *error) {
    AUTO_LIST StringList names = {0};
    bool fine = list(folder, &names, error);
    struct stat status;
    for (size_t i = 0; folder->scan->seen <= MAX_SEEN && i < names.count; i++)
        if (holds(folder->fd, names.items[i], &status) && !S_ISREG(status.st_mode))
            fine &= enter(folder, names.items[i], scan_module, error);
    return fine;
}

// With .git/HEAD broken, git asks whether the tree itself is a bare repository.
static bool scan_tree(const Folder *folder, Error *error) {
    struct stat status;
    bool fine = enter(folder, ".git", scan_repository, error);
    if (holds(folder->fd, "refs", &status) || holds(folder->fd, "commondir", &status))
        fine &= visit(folder, "HEAD", GIT_PART_DETOUR, error);
    return fine;
}

static bool scan_path(GitScan *scan, const char *path, FolderScan *how, Error *error) {
    AUTO_OPENED Opened opened = {.fd = -1};
    if (!opened_open(AT_FDCWD, path, S_IRWXU, &opened))
        return true;
    watch(scan, path, watch_add);
    return how(&(Folder){.scan = scan, .fd = opened.fd, .path = path, .status = &opened.status}, error);
}

bool git_scan_tree(GitScan *scan, const char *tree, Error *error) {
    return scan_path(scan, tree, scan_tree, error);
}

bool git_scan_repository(GitScan *scan, const char *repository, Error *error) {
    return scan_path(scan, repository, scan_repository, error);
}
