#include "cli/snapshot/repo_trees.h"

#include <fcntl.h>
#include <limits.h>

#include "cli/fs/caller.h"
#include "cli/git/layout.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define GITDIR "gitdir: "
#define ALTERNATES "objects/info/alternates"

// Git follows borrowed objects through at most this many repositories.
enum { MAX_BORROWING_DEPTH = 6, MAX_ALTERNATES_BYTES = 1 << 16, MAX_NEIGHBOURS = 1000 };

// For each folder's path, its place in the scan's list of them.
static json_t *index_folders(const RepoScan *scan) {
    json_t *places = json_object();
    for (size_t i = 0; i < scan->folder_count; i++)
        json_object_set_new_nocheck(places, scan->folders[i]->path, json_integer((json_int_t)i));
    return places;
}

// `target` is absolute, or relative to the project's folder `base`. NULL unless it leads to one in the scan.
static GitFolder *find_folder(const RepoScan *scan, const json_t *places, const char *base, const char *target) {
    AUTO_FREE char *absolute =
        target[0] == '/' ? string_copy(target) : string_format("%s/%s/%s", scan->project, base, target);
    AUTO_FREE char *real = caller_resolve(absolute);
    const char *inside = path_below(real, scan->project);
    const json_t *place = inside ? json_object_get(places, inside[0] ? inside : ".") : NULL;
    return place ? scan->folders[json_integer_value(place)] : NULL;
}

// Whether this is the .git of a work tree that is there now, and which the merge would take away or point elsewhere.
static bool is_dot_git_at_stake(const RepoPath *path) {
    if (strcmp(path_name(path->path), ".git") != 0)
        return false;
    return path->of[SIDE_FROM].kind && path->of[SIDE_NOW].kind && path->of[SIDE_TO].kind != path->of[SIDE_NOW].kind;
}

// Gives NULL if it lies outside the project.
static bool find_git_folder(const RepoScan *scan, const json_t *places, const RepoPath *dot_git, GitFolder **folder,
                            Error *error) {
    const Entry *now = &dot_git->of[SIDE_NOW];
    *folder = dot_git->inner[0] ? NULL : dot_git->folder;
    if (now->kind != ENTRY_FILE || now->omitted || now->size > PATH_MAX)
        return true;
    AUTO_BUFFER Buffer text = {0};
    if (!objects_get(scan->store, &now->hash, PATH_MAX, &text, error))
        return false;
    if (!text_starts_with(buffer_text(&text), GITDIR))
        return true;
    text.data[strcspn(text.data, "\r\n")] = '\0';
    *folder = find_folder(scan, places, scan->paths[dot_git->parent].path, text.data + strlen(GITDIR));
    return true;
}

// Whether the session made the work tree's own folder, or found it empty, as with a submodule.
static bool is_new_tree(const RepoScan *scan, const RepoPath *dot_git) {
    return dot_git->parent != 0 && hash_is_empty(&scan->paths[dot_git->parent].of[SIDE_TO].hash);
}

// Whether the person has changed a working file in it. With --force that does not count.
static bool is_tree_edited(const RepoScan *scan, const RepoPath *dot_git) {
    if (!is_new_tree(scan, dot_git) || scan->request->force)
        return false;
    const RepoPath *tree = &scan->paths[dot_git->parent];
    for (const RepoPath *path = tree + 1; path < scan->paths + tree->end; path++) {
        if (path->folder != tree->folder || entry_is_folder(&path->of[SIDE_NOW]))
            continue;
        if (repo_path_is_touched(path) && !text_starts_with(path_name(path->path), scan->request->draft))
            return true;
    }
    return false;
}

static void hold(GitFolder *folder) {
    folder->is_held = true;
    folder->repository->is_used = true;
}

static bool hold_for_trees(const RepoScan *scan, const json_t *places, Error *error) {
    for (const RepoPath *path = scan->paths; path < scan->paths + scan->count; path++) {
        if (!is_dot_git_at_stake(path))
            continue;
        GitFolder *folder = NULL;
        if (!find_git_folder(scan, places, path, &folder, error))
            return false;
        if (!folder)
            continue;
        bool is_left_out = folder->at != (size_t)(path - scan->paths) && !repo_scan_is_requested(scan, path->path);
        if (is_left_out || is_tree_edited(scan, path))
            hold(folder);
    }
    return true;
}

static bool will_stay(const RepoScan *scan, const GitFolder *repository) {
    return repository->exists[SIDE_NOW] && (repository->is_used || !repo_scan_is_requested(scan, repository->path));
}

static bool hold_lenders(const RepoScan *scan, const json_t *places, const GitFolder *borrower, int depth,
                         Error *error);

// `objects` is the borrower's folder of that name, relative to the project, and `alternates` its list of lenders.
static bool hold_listed(const RepoScan *scan, const json_t *places, const char *objects, const Buffer *alternates,
                        int depth, Error *error) {
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(alternates), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_FREE char *above = string_format("%s/..", lines.items[i]);
        GitFolder *lender = find_folder(scan, places, objects, above);
        if (!lender || lender->repository->is_used)
            continue;
        hold(lender);
        if (depth < MAX_BORROWING_DEPTH && !hold_lenders(scan, places, lender, depth + 1, error))
            return false;
    }
    return true;
}

static bool hold_lenders(const RepoScan *scan, const json_t *places, const GitFolder *borrower, int depth,
                         Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!git_copy_read(scan->store, &borrower->of[SIDE_NOW], ALTERNATES, MAX_ALTERNATES_BYTES, &text, error))
        return error->code == EFBIG;
    AUTO_FREE char *objects = path_join(borrower->path, "objects");
    return hold_listed(scan, places, objects, &text, depth, error);
}

static bool would_delete_objects(const RepoScan *scan) {
    for (const RepoPath *path = scan->paths; path < scan->paths + scan->count; path++) {
        bool goes = path->part == PART_OBJECT && path->of[SIDE_NOW].kind && !path->of[SIDE_TO].kind;
        if (goes && !path->folder->repository->is_used)
            return true;
    }
    return false;
}

// A lender has no record of who borrows from it. The likeliest place for a `git clone --shared` is beside the project.
static bool hold_for_neighbours(const RepoScan *scan, const json_t *places, Error *error) {
    if (!would_delete_objects(scan))
        return true;
    AUTO_FREE char *parent = string_format("%s/..", scan->project);
    AUTO_FOLDER DIR *folder = opendir(parent);
    const char *name = NULL;
    for (int left = MAX_NEIGHBOURS; left > 0 && (name = folder_next(folder)); left--) {
        if (strcmp(name, path_name(scan->project)) == 0)
            continue;
        static const char *const repositories[] = {".git", "."};
        for (size_t i = 0; i < COUNT_OF(repositories); i++) {
            AUTO_FREE char *file = string_format("%s/%s/" ALTERNATES, name, repositories[i]);
            AUTO_BUFFER Buffer text = {0};
            if (!file_read(dirfd(folder), file, MAX_ALTERNATES_BYTES, &text, &(Error){0}))
                continue;
            AUTO_FREE char *objects = string_format("../%s/%s/objects", name, repositories[i]);
            if (!hold_listed(scan, places, objects, &text, 1, error))
                return false;
        }
    }
    return true;
}

// No merge takes away a work tree that the session made outside the project, so its folder in here stays too.
static void hold_outer_worktrees(const RepoScan *scan) {
    for (size_t i = 0; i < scan->folder_count && !scan->request->force; i++) {
        GitFolder *folder = scan->folders[i];
        if (folder == folder->repository || !folder->exists[SIDE_NOW] || folder->exists[SIDE_TO])
            continue;
        AUTO_FREE char *path = string_format("%s/%s", scan->project, folder->path);
        AUTO_FREE char *dot_git = git_worktree_file_of(path);
        if (dot_git && !path_below(dot_git, scan->project))
            hold(folder);
    }
}

bool repo_trees_hold(const RepoScan *scan, Error *error) {
    AUTO_JSON *places = index_folders(scan);
    if (!hold_for_trees(scan, places, error))
        return false;
    hold_outer_worktrees(scan);
    // A repository that is to go takes the folders of its submodules with it.
    for (size_t i = scan->folder_count; i-- > 0;) {
        const GitFolder *module = scan->folders[i];
        if (module->superproject && module->is_used && !module->superproject->exists[SIDE_TO])
            hold(module->superproject);
    }
    for (size_t i = 0; i < scan->folder_count; i++) {
        const GitFolder *folder = scan->folders[i];
        if (folder == folder->repository && will_stay(scan, folder) && !hold_lenders(scan, places, folder, 1, error))
            return false;
    }
    return hold_for_neighbours(scan, places, error);
}

// The files of repositories in it have been decided already.
static void keep_tree(const RepoScan *scan, const RepoPath *dot_git) {
    RepoPath *tree = &scan->paths[dot_git->parent];
    for (RepoPath *path = tree; path < scan->paths + tree->end; path++)
        if (path->folder == tree->folder)
            repo_path_settle(path, &path->of[SIDE_NOW]);
    repo_scan_conflict(scan, tree->path, "a work tree that has been used since");
}

static bool is_linked_and_used(const GitFolder *folder) {
    bool is_linked = folder->superproject || folder != folder->repository;
    return is_linked && (folder->is_held || folder->is_index_touched);
}

bool repo_trees_settle(const RepoScan *scan, Error *error) {
    AUTO_JSON *places = index_folders(scan);
    for (RepoPath *path = scan->paths; path < scan->paths + scan->count; path++) {
        if (!is_dot_git_at_stake(path) || !repo_scan_is_requested(scan, path->path))
            continue;
        if (scan->paths[path->parent].is_settled)
            continue;
        GitFolder *folder = NULL;
        if (!find_git_folder(scan, places, path, &folder, error))
            return false;
        bool stays = folder ? folder->repository->is_used && !folder->moves : is_tree_edited(scan, path);
        // A session can point a .git at any repository of the person's, which is no reason to keep it.
        if (folder && folder->exists[SIDE_TO])
            stays &= is_new_tree(scan, path) && is_linked_and_used(folder);
        if (!stays)
            continue;
        repo_path_settle(path, &path->of[SIDE_NOW]);
        if (is_new_tree(scan, path))
            keep_tree(scan, path);
    }
    return true;
}
