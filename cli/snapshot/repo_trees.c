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

// For each folder's path, its place in the survey's list of them.
static json_t *index_folders(const Survey *survey) {
    json_t *places = json_object();
    for (size_t i = 0; i < survey->folder_count; i++)
        json_object_set_new_nocheck(places, survey->folders[i]->path, json_integer((json_int_t)i));
    return places;
}

// `target` is absolute, or relative to the project's folder `base`. NULL unless it leads to one in the survey.
static GitFolder *find_folder(const Survey *survey, const json_t *places, const char *base, const char *target) {
    AUTO_FREE char *absolute =
        target[0] == '/' ? string_copy(target) : string_format("%s/%s/%s", survey->project, base, target);
    AUTO_FREE char *real = caller_resolve(absolute);
    const char *inside = path_below(real, survey->project);
    const json_t *place = inside ? json_object_get(places, inside[0] ? inside : ".") : NULL;
    return place ? survey->folders[json_integer_value(place)] : NULL;
}

// Whether this is the .git of a work tree that is there now, and which the merge would take away or point elsewhere.
static bool is_dot_git_at_stake(const SurveyPath *path) {
    if (strcmp(path_name(path->path), ".git") != 0)
        return false;
    return path->of[SIDE_FROM].kind && path->of[SIDE_NOW].kind && path->of[SIDE_TO].kind != path->of[SIDE_NOW].kind;
}

// Gives NULL if it lies outside the project.
static bool find_git_folder(const Survey *survey, const json_t *places, const SurveyPath *dot_git, GitFolder **folder,
                            Error *error) {
    const Entry *now = &dot_git->of[SIDE_NOW];
    *folder = dot_git->inner[0] ? NULL : dot_git->folder;
    if (now->kind != ENTRY_FILE || now->omitted || now->size > PATH_MAX)
        return true;
    AUTO_BUFFER Buffer text = {0};
    if (!objects_get(survey->store, &now->hash, PATH_MAX, &text, error))
        return false;
    if (!text_starts_with(buffer_text(&text), GITDIR))
        return true;
    text.data[strcspn(text.data, "\r\n")] = '\0';
    *folder = find_folder(survey, places, survey->paths[dot_git->parent].path, text.data + strlen(GITDIR));
    return true;
}

// Whether the session made the work tree's own folder, or found it empty, as with a submodule.
static bool is_new_tree(const Survey *survey, const SurveyPath *dot_git) {
    return dot_git->parent != 0 && hash_is_empty(&survey->paths[dot_git->parent].of[SIDE_TO].hash);
}

// Whether the person has changed a working file in it. With --force that does not count.
static bool is_tree_edited(const Survey *survey, const SurveyPath *dot_git) {
    if (!is_new_tree(survey, dot_git) || survey->request->force)
        return false;
    const SurveyPath *tree = &survey->paths[dot_git->parent];
    for (const SurveyPath *path = tree + 1; path < survey->paths + tree->end; path++) {
        if (path->folder != tree->folder || entry_is_folder(&path->of[SIDE_NOW]))
            continue;
        if (survey_is_touched(path) && !text_starts_with(path_name(path->path), survey->request->draft))
            return true;
    }
    return false;
}

static void hold(GitFolder *folder) {
    folder->is_held = true;
    folder->repository->is_used = true;
}

static bool hold_for_trees(const Survey *survey, const json_t *places, Error *error) {
    for (const SurveyPath *path = survey->paths; path < survey->paths + survey->count; path++) {
        if (!is_dot_git_at_stake(path))
            continue;
        GitFolder *folder = NULL;
        if (!find_git_folder(survey, places, path, &folder, error))
            return false;
        if (!folder)
            continue;
        bool is_left_out = folder->at != (size_t)(path - survey->paths) && !survey_is_requested(survey, path->path);
        if (is_left_out || is_tree_edited(survey, path))
            hold(folder);
    }
    return true;
}

static bool will_stay(const Survey *survey, const GitFolder *repository) {
    return repository->exists[SIDE_NOW] && (repository->is_used || !survey_is_requested(survey, repository->path));
}

static bool hold_lenders(const Survey *survey, const json_t *places, const GitFolder *borrower, int depth,
                         Error *error);

// `objects` is the borrower's folder of that name, relative to the project, and `alternates` its list of lenders.
static bool hold_listed(const Survey *survey, const json_t *places, const char *objects, const Buffer *alternates,
                        int depth, Error *error) {
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(alternates), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_FREE char *above = string_format("%s/..", lines.items[i]);
        GitFolder *lender = find_folder(survey, places, objects, above);
        if (!lender || lender->repository->is_used)
            continue;
        hold(lender);
        if (depth < MAX_BORROWING_DEPTH && !hold_lenders(survey, places, lender, depth + 1, error))
            return false;
    }
    return true;
}

static bool hold_lenders(const Survey *survey, const json_t *places, const GitFolder *borrower, int depth,
                         Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!git_copy_read(survey->store, &borrower->of[SIDE_NOW], ALTERNATES, MAX_ALTERNATES_BYTES, &text, error))
        return error->code == EFBIG;
    AUTO_FREE char *objects = path_join(borrower->path, "objects");
    return hold_listed(survey, places, objects, &text, depth, error);
}

static bool would_delete_objects(const Survey *survey) {
    for (const SurveyPath *path = survey->paths; path < survey->paths + survey->count; path++) {
        bool goes = path->part == PART_OBJECT && path->of[SIDE_NOW].kind && !path->of[SIDE_TO].kind;
        if (goes && !path->folder->repository->is_used)
            return true;
    }
    return false;
}

// A lender has no record of who borrows from it. The likeliest place for a `git clone --shared` is beside the project.
static bool hold_for_neighbours(const Survey *survey, const json_t *places, Error *error) {
    if (!would_delete_objects(survey))
        return true;
    AUTO_FREE char *parent = string_format("%s/..", survey->project);
    AUTO_FOLDER DIR *folder = opendir(parent);
    const char *name = NULL;
    for (int left = MAX_NEIGHBOURS; left > 0 && (name = folder_next(folder)); left--) {
        if (strcmp(name, path_name(survey->project)) == 0)
            continue;
        static const char *const repositories[] = {".git", "."};
        for (size_t i = 0; i < COUNT_OF(repositories); i++) {
            AUTO_FREE char *file = string_format("%s/%s/" ALTERNATES, name, repositories[i]);
            AUTO_BUFFER Buffer text = {0};
            if (!file_read(dirfd(folder), file, MAX_ALTERNATES_BYTES, &text, &(Error){0}))
                continue;
            AUTO_FREE char *objects = string_format("../%s/%s/objects", name, repositories[i]);
            if (!hold_listed(survey, places, objects, &text, 1, error))
                return false;
        }
    }
    return true;
}

// No merge takes away a work tree that the session made outside the project, so its folder in here stays too.
static void hold_outer_worktrees(const Survey *survey) {
    for (size_t i = 0; i < survey->folder_count && !survey->request->force; i++) {
        GitFolder *folder = survey->folders[i];
        if (folder == folder->repository || !folder->exists[SIDE_NOW] || folder->exists[SIDE_TO])
            continue;
        AUTO_FREE char *path = string_format("%s/%s", survey->project, folder->path);
        AUTO_FREE char *dot_git = git_worktree_file_of(path);
        if (dot_git && !path_below(dot_git, survey->project))
            hold(folder);
    }
}

bool repo_trees_hold(const Survey *survey, Error *error) {
    AUTO_JSON *places = index_folders(survey);
    if (!hold_for_trees(survey, places, error))
        return false;
    hold_outer_worktrees(survey);
    // A repository that is to go takes the folders of its submodules with it.
    for (size_t i = survey->folder_count; i-- > 0;) {
        const GitFolder *module = survey->folders[i];
        if (module->superproject && module->is_used && !module->superproject->exists[SIDE_TO])
            hold(module->superproject);
    }
    for (size_t i = 0; i < survey->folder_count; i++) {
        const GitFolder *folder = survey->folders[i];
        if (folder == folder->repository && will_stay(survey, folder) &&
            !hold_lenders(survey, places, folder, 1, error))
            return false;
    }
    return hold_for_neighbours(survey, places, error);
}

// The files of repositories in it have been decided already.
static void keep_tree(const Survey *survey, const SurveyPath *dot_git) {
    SurveyPath *tree = &survey->paths[dot_git->parent];
    for (SurveyPath *path = tree; path < survey->paths + tree->end; path++)
        if (path->folder == tree->folder)
            survey_settle(path, &path->of[SIDE_NOW]);
    survey_conflict(survey, tree->path, "a work tree that has been used since");
}

static bool is_linked_and_used(const GitFolder *folder) {
    bool is_linked = folder->superproject || folder != folder->repository;
    return is_linked && (folder->is_held || folder->is_index_touched);
}

bool repo_trees_settle(const Survey *survey, Error *error) {
    AUTO_JSON *places = index_folders(survey);
    for (SurveyPath *path = survey->paths; path < survey->paths + survey->count; path++) {
        if (!is_dot_git_at_stake(path) || !survey_is_requested(survey, path->path))
            continue;
        if (survey->paths[path->parent].is_settled)
            continue;
        GitFolder *folder = NULL;
        if (!find_git_folder(survey, places, path, &folder, error))
            return false;
        bool stays = folder ? folder->repository->is_used && !folder->moves : is_tree_edited(survey, path);
        // A session can point a .git at any repository of the person's, which is no reason to keep it.
        if (folder && folder->exists[SIDE_TO])
            stays &= is_new_tree(survey, path) && is_linked_and_used(folder);
        if (!stays)
            continue;
        survey_settle(path, &path->of[SIDE_NOW]);
        if (is_new_tree(survey, path))
            keep_tree(survey, path);
    }
    return true;
}
