#include "cli/git/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/copy.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

enum { MOST_SEEN = 50000, MOST_DEPTH = 64 };

typedef struct {
    GitScan *survey;
    int fd;
    const char *path;
    const struct stat *status;
    int depth;
} Folder;

typedef bool FolderSurvey(const Folder *folder, Error *error);

static bool holds(int folder, const char *name, struct stat *status) {
    return fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

static void watch(GitScan *survey, const char *path, bool (*add)(Watch *watch, const char *path, Error *error)) {
    Error error = {0};
    survey->missed_a_watch |= survey->watch && !add(survey->watch, path, &error) && error.code != ENOENT;
}

static bool visit(const Folder *folder, const char *name, GitPart part, Error *error) {
    GitFile file = {folder->fd, name, NULL, part};
    if (text_starts_with(name, SET_ASIDE_PREFIX) || !holds(folder->fd, name, &file.status))
        return true;
    AUTO_FREE char *path = string_format("%s/%s", folder->path, name);
    file.path = path;
    if (S_ISREG(file.status.st_mode))
        watch(folder->survey, path, watch_add_file);
    return folder->survey->visit(&file, folder->survey->context, error);
}

// An agent may have closed the folder to its owner, who can open it up again.
static bool enter(const Folder *parent, const char *name, FolderSurvey *survey, Error *error) {
    struct stat status;
    if (!holds(parent->fd, name, &status))
        return true;
    if (!S_ISDIR(status.st_mode))
        return visit(parent, name, GIT_PART_DETOUR, error);
    AUTO_FREE char *path = string_format("%s/%s", parent->path, name);
    AUTO_OPENED Opened opened = {.fd = -1};
    if (parent->depth == MOST_DEPTH)
        return error_set(error, "%s lies more than %d folders deep", path, MOST_DEPTH);
    // What we cannot even pass through, the caller's git cannot either.
    if (!opened_open(parent->fd, name, S_IRWXU, &opened))
        return errno != EACCES || faccessat(parent->fd, name, X_OK, 0) != 0 || error_set(error, "%s is closed", path);
    watch(parent->survey, path, watch_add);
    return survey(&(Folder){parent->survey, opened.fd, path, &opened.status, parent->depth + 1}, error);
}

static bool list(const Folder *folder, StringList *names, Error *error) {
    tree_list_names(folder->fd, names);
    return (folder->survey->seen += names->count) <= MOST_SEEN ||
           error_set(error, "%s brings the repository's hooks, submodules and worktrees over the limit of %d",
                     folder->path, MOST_SEEN);
}

static bool survey_hooks(const Folder *folder, Error *error) {
    const struct stat *skipped = &folder->survey->skipped_hooks;
    if (folder->status->st_ino == skipped->st_ino && folder->status->st_dev == skipped->st_dev)
        return true;
    AUTO_LIST StringList names = {0};
    bool fine = list(folder, &names, error);
    for (size_t i = 0; i < names.count; i++)
        fine &= text_ends_with(names.items[i], ".sample") || visit(folder, names.items[i], GIT_PART_HOOK, error);
    return fine;
}

static FolderSurvey survey_modules, survey_worktrees;

static bool survey_common_parts(const Folder *folder, Error *error) {
    bool fine = visit(folder, "config", GIT_PART_CONFIG, error);
    fine &= visit(folder, "config.worktree", GIT_PART_CONFIG, error);
    fine &= enter(folder, "hooks", survey_hooks, error);
    return enter(folder, "modules", survey_modules, error) && fine;
}

static bool survey_repository(const Folder *folder, Error *error) {
    bool fine = visit(folder, "commondir", GIT_PART_DETOUR, error);
    fine &= survey_common_parts(folder, error);
    return enter(folder, "worktrees", survey_worktrees, error) && fine;
}

// Without its commondir, a worktree's record would be a repository of its own.
static bool survey_worktree(const Folder *folder, Error *error) {
    bool fine = visit(folder, "commondir", GIT_PART_COMMONDIR, error);
    return survey_common_parts(folder, error) && fine;
}

static bool survey_worktrees(const Folder *folder, Error *error) {
    AUTO_LIST StringList names = {0};
    if (!list(folder, &names, error))
        return false;
    bool fine = true;
    for (size_t i = 0; i < names.count; i++) {
        fine &= enter(folder, names.items[i], survey_worktree, error);
        fine &= visit(folder, names.items[i], GIT_PART_WORKTREE, error);
    }
    return fine;
}

// A submodule's name may hold slashes.
static bool survey_module(const Folder *folder, Error *error) {
    return holds(folder->fd, "HEAD", &(struct stat){0}) ? survey_repository(folder, error)
                                                        : survey_modules(folder, error);
}

static bool survey_modules(const Folder *folder, Error *error) {
    AUTO_LIST StringList names = {0};
    bool fine = list(folder, &names, error);
    struct stat status;
    for (size_t i = 0; folder->survey->seen <= MOST_SEEN && i < names.count; i++)
        if (holds(folder->fd, names.items[i], &status) && !S_ISREG(status.st_mode))
            fine &= enter(folder, names.items[i], survey_module, error);
    return fine;
}

// With .git/HEAD broken, git asks whether the tree itself is a bare repository.
static bool survey_tree(const Folder *folder, Error *error) {
    struct stat status;
    bool fine = enter(folder, ".git", survey_repository, error);
    if (holds(folder->fd, "refs", &status) || holds(folder->fd, "commondir", &status))
        fine &= visit(folder, "HEAD", GIT_PART_DETOUR, error);
    return fine;
}

static bool survey_path(GitScan *survey, const char *path, FolderSurvey *how, Error *error) {
    AUTO_OPENED Opened opened = {.fd = -1};
    if (!opened_open(AT_FDCWD, path, S_IRWXU, &opened))
        return true;
    watch(survey, path, watch_add);
    return how(&(Folder){survey, opened.fd, path, &opened.status}, error);
}

bool git_scan_tree(GitScan *survey, const char *tree, Error *error) {
    return survey_path(survey, tree, survey_tree, error);
}

bool git_scan_repository(GitScan *survey, const char *repository, Error *error) {
    return survey_path(survey, repository, survey_repository, error);
}
