// The files by which a work tree and its repository name each other. The session may have seen the project at another
// path, in a view apart or on a remote host, so an absolute path is recognised by its end. A claim counts only if the
// other side points back, and it is then written afresh.
#include <limits.h>
#include <stdlib.h>

#include "cli/git/entries.h"
#include "cli/snapshot/strict_parts.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define GIT_FILE_PREFIX "gitdir: "

// How many of the last names of an absolute path may lie in the project.
enum { MAX_POINTER_DEPTH = 32 };

// The path that follows `prefix` in a file of one line. NULL if there is no such file.
static char *read_pointer(ObjectStore *store, const Snapshot *snapshot, const char *path, const char *prefix) {
    Error ignored;
    Entry file;
    if (!snapshot_find(store, snapshot, path, &file, &ignored) || file.kind != ENTRY_FILE || file.omitted)
        return NULL;
    AUTO_BUFFER Buffer text = {0};
    if (!objects_get(store, &file.hash, PATH_MAX, &text, &ignored) || !text_starts_with(buffer_text(&text), prefix))
        return NULL;
    const char *start = buffer_text(&text) + strlen(prefix);
    return string_format("%.*s", (int)strcspn(start, "\r\n"), start);
}

static char *folder_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? string_format("%.*s", (int)(slash - path), path) : string_copy(".");
}

// Where a relative path leads from a folder in the project. NULL if it leaves the project, or goes down and then up,
// which a link on the way would turn elsewhere.
static char *resolve(const char *folder, const char *relative) {
    AUTO_FREE char *at = string_copy(folder);
    AUTO_LIST StringList names = {0};
    list_split(&names, relative, '/');
    bool has_gone_down = false;
    for (size_t i = 0; i < names.count; i++) {
        bool goes_up = strcmp(names.items[i], "..") == 0;
        if (goes_up && (has_gone_down || strcmp(at, ".") == 0))
            return NULL;
        has_gone_down = !goes_up;
        AUTO_FREE char *previous = at;
        at = goes_up ? folder_of(previous) : strict_join(previous, names.items[i]);
    }
    return TAKE(at);
}

// Adds the paths in the project that a pointer in `folder` may mean, the longest first. `pointer` may be NULL.
static void list_meanings(const char *folder, const char *pointer, StringList *paths) {
    if (!pointer)
        return;
    if (pointer[0] != '/') {
        char *path = resolve(folder, pointer);
        if (path)
            list_adopt(paths, path);
        return;
    }
    AUTO_LIST StringList names = {0};
    list_split(&names, pointer, '/');
    for (size_t i = names.count > MAX_POINTER_DEPTH ? names.count - MAX_POINTER_DEPTH : 0; i < names.count; i++)
        list_adopt(paths, list_join(&(StringList){.items = names.items + i, .count = names.count - i}, "/"));
}

// Whether it is the place for a .git file: in a folder below the top of the project, and not in a .git.
static bool is_git_file_path(const char *path) {
    if (!text_ends_with(path, "/.git"))
        return false;
    for (const char *name = path; strchr(name, '/'); name = strchr(name, '/') + 1)
        if (git_name_is_dot_git(name, strcspn(name, "/")) || text_starts_with(name, "./"))
            return false;
    return true;
}

static void list_meanings_of_git_file(const StrictRequest *request, const char *path, StringList *folders) {
    AUTO_FREE char *pointer = read_pointer(request->store, &request->session->after, path, GIT_FILE_PREFIX);
    AUTO_FREE char *tree = folder_of(path);
    list_meanings(tree, pointer, folders);
}

static bool git_file_names(const StrictRequest *request, const char *path, const char *folder) {
    if (!is_git_file_path(path))
        return false;
    AUTO_LIST StringList meanings = {0};
    list_meanings_of_git_file(request, path, &meanings);
    return list_contains(&meanings, folder);
}

static char *read_gitdir(ObjectStore *store, const Snapshot *snapshot, const char *folder) {
    AUTO_FREE char *path = path_join(folder, "gitdir");
    return read_pointer(store, snapshot, path, "");
}

char *strict_find_worktree_file(const StrictRequest *request, const char *folder) {
    AUTO_FREE char *pointer = read_gitdir(request->store, &request->session->after, folder);
    AUTO_LIST StringList files = {0};
    list_meanings(folder, pointer, &files);
    for (size_t i = 0; i < files.count; i++)
        if (git_file_names(request, files.items[i], folder))
            return string_copy(files.items[i]);
    return NULL;
}

// For a snapshot whose pointers are the person's or ours, and so hold the project's real path.
static char *find_true_worktree_file(const StrictRequest *request, const Snapshot *snapshot, const char *folder) {
    AUTO_FREE char *pointer = read_gitdir(request->store, snapshot, folder);
    if (!pointer)
        return NULL;
    if (pointer[0] != '/')
        return resolve(folder, pointer);
    const char *below = path_below(pointer, request->project);
    return below ? string_copy(below) : NULL;
}

bool strict_worktree_is_gone(const StrictRequest *request, const char *folder) {
    AUTO_FREE char *path = find_true_worktree_file(request, &request->session->before, folder);
    if (!path)
        return false;
    Entry file;
    if (!snapshot_find(request->store, &request->session->after, path, &file, &(Error){0}))
        return false;
    return !file.kind;
}

bool strict_is_submodules_tree(const StrictRequest *request, const char *repository, const char *tree) {
    AUTO_FREE char *folder = tree && text_starts_with(tree, "../") ? resolve(repository, tree) : NULL;
    if (!folder)
        return false;
    AUTO_FREE char *file = path_join(folder, ".git");
    return git_file_names(request, file, repository);
}

static bool read_folder(ObjectStore *store, const Snapshot *snapshot, const char *path, Entry *folder,
                        Listing *listing) {
    if (!snapshot_find(store, snapshot, path, folder, &(Error){0}) || !entry_is_folder(folder))
        return false;
    return listing_load(store, &folder->hash, listing, &(Error){0});
}

static bool has_work_tree(ObjectStore *store, const Entry *repository, const char *path, const char *tree) {
    AUTO_GIT_CONFIG GitConfig config = {0};
    if (!git_copy_read_config(store, repository, "config", &config, &(Error){0}))
        return false;
    const char *named = git_config_get(&config, "core.worktree");
    AUTO_FREE char *back = named && named[0] != '/' ? resolve(path, named) : NULL;
    return back && strcmp(back, tree) == 0;
}

// As git writes it: absolute for a worktree, and relative for a submodule.
static char *point_at(const StrictRequest *request, const Snapshot *safe, const char *path, const char *target) {
    Entry folder;
    AUTO_LISTING Listing listing = {0};
    // Whatever looks like a repository in `safe` is the person's own, or was written by us.
    if (!read_folder(request->store, safe, target, &folder, &listing) || !strict_is_repository(&listing, &listing))
        return NULL;
    if (listing_find(&listing, "commondir")->kind) {
        AUTO_FREE char *back = find_true_worktree_file(request, safe, target);
        if (!back || strcmp(back, path) != 0)
            return NULL;
        return string_format(GIT_FILE_PREFIX "%s/%s\n", request->project, target);
    }
    AUTO_FREE char *tree = folder_of(path);
    if (!has_work_tree(request->store, &folder, target, tree))
        return NULL;
    // The folders that both paths start with are left out, so that a nested repository can be moved as a whole.
    size_t shared = 0;
    for (size_t i = 0; path[i] && path[i] == target[i]; i++)
        shared = path[i] == '/' ? i + 1 : shared;
    AUTO_BUFFER Buffer upward = {0};
    for (const char *at = path + shared; (at = strchr(at, '/')); at++)
        buffer_append_text(&upward, "../");
    return string_format(GIT_FILE_PREFIX "%s%s\n", buffer_text(&upward), target + shared);
}

char *strict_rewrite_git_file(const StrictRequest *request, const Snapshot *safe, const char *path) {
    if (!is_git_file_path(path))
        return NULL;
    AUTO_LIST StringList targets = {0};
    list_meanings_of_git_file(request, path, &targets);
    char *text = NULL;
    for (size_t i = 0; i < targets.count && !text; i++)
        text = point_at(request, safe, path, targets.items[i]);
    return text;
}
