#include "cli/snapshot/repos.h"

#include <limits.h>
#include <stdlib.h>

#include "cli/snapshot/repo_config.h"
#include "cli/snapshot/repo_merge.h"
#include "cli/snapshot/repo_trees.h"
#include "cli/ui/output.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"
#include "lib/base/text.h"

// A test suite may leave thousands of repositories behind, and listing the commits of one takes several runs of git.
enum { MAX_DELETED_LISTED = 50 };

typedef enum { FATE_RESTORED, FATE_MERGED, FATE_LEFT } Fate;

typedef struct {
    GitFolder *repository;
    Fate fate;
    Supply supply;
} Decision;

static void keep(RepoPath *path) {
    repo_path_settle(path, &path->of[SIDE_NOW]);
}

static void restore(RepoPath *path) {
    repo_path_settle(path, &path->of[SIDE_TO]);
}

// Whether the file makes sense only with the rest of its repository.
static bool is_of_unit(const RepoPath *path) {
    if (path->part == PART_POINTER)
        return path->folder != path->folder->repository;
    return path->part >= PART_OBJECT && path->part <= PART_STATE;
}

static const RepoPath *find_requested_part(const RepoScan *scan, const GitFolder *repository) {
    for (const RepoPath *path = NULL; (path = repo_scan_next(scan, repository, path));)
        if (is_of_unit(path) && repo_path_is_changed(path) && repo_scan_is_requested(scan, path->path))
            return path;
    return NULL;
}

// A path that names a part of a repository stands for all of it.
static bool widen_paths(const RepoScan *scan, Error *error) {
    for (size_t i = 0; i < scan->folder_count; i++) {
        const GitFolder *folder = scan->folders[i];
        if (folder != folder->repository || repo_scan_is_requested(scan, folder->path))
            continue;
        const RepoPath *part = find_requested_part(scan, folder);
        if (!part)
            continue;
        // Or --flagged would let in hooks that nobody named.
        if (scan->request->takes_flagged)
            return error_set(error, "%s comes only with all of its repository; name %s", part->path, folder->path);
        list_add(&scan->report->paths, folder->path);
        list_adopt(&scan->report->notes, string_format("%s comes only with the rest of %s/, so all of that is taken.",
                                                       part->path, folder->path));
    }
    return true;
}

// The index that is there stays if it is only a refreshed copy of the one that is wanted.
static bool takes_index(const RepoScan *scan, const GitFolder *folder) {
    Entry files[SIDE_COUNT];
    for (Side side = 0; side < SIDE_COUNT; side++)
        if (!git_copy_find(scan->store, &folder->of[side], "index", &files[side], &(Error){0}))
            return true;
    if (folder->is_index_touched || !folder->exists[SIDE_TO])
        return true;
    if (entry_same(&files[SIDE_FROM], &files[SIDE_TO]))
        return false;
    return folder->is_index_as_from || entry_same(&files[SIDE_NOW], &files[SIDE_TO]);
}

static void settle_index(const RepoScan *scan, const Decision *decision, RepoPath *path) {
    const GitFolder *folder = path->folder;
    bool is_main = strcmp(path->inner, "index") == 0;
    // A split index has a second file, which does no harm when it is no longer needed.
    bool is_spare = !is_main && !path->of[SIDE_TO].kind && folder->exists[SIDE_TO];
    bool is_merged = decision->fate == FATE_MERGED && folder->moves && folder->merged_index.kind;
    if (is_merged)
        repo_path_settle(path, is_main ? &folder->merged_index : &path->of[SIDE_NOW]);
    else if (!folder->moves || !takes_index(scan, folder) || (is_spare && decision->fate == FATE_MERGED))
        keep(path);
    else
        restore(path);
}

// In a repository that has been used. A worktree's refs are all its own, but the repository's are written by git.
static void settle_part(const RepoScan *scan, const Decision *decision, RepoPath *path) {
    const GitFolder *folder = path->folder;
    bool is_worktree = folder != decision->repository;
    bool goes_with_checkout = path->part == PART_STATE || (is_worktree && path->part <= PART_REFS);
    // A cache of the session's may say false things of commits, and that of `to` may name packs that are gone. So it is
    // deleted, unless the person's git has built on it.
    bool is_suspect =
        path->part == PART_CACHE && repo_path_is_changed(path) && entry_same(&path->of[SIDE_FROM], &path->of[SIDE_NOW]);
    is_suspect &= decision->fate == FATE_MERGED && !scan->request->is_apply && !decision->repository->is_cache_touched;
    if (commits_is_supplied(path, decision->supply) || (folder->moves && goes_with_checkout))
        restore(path);
    else if (is_suspect)
        repo_path_settle(path, &(Entry){0});
    else
        keep(path);
}

static bool settle_shallow(const RepoScan *scan, const Decision *decision, RepoPath *path, Error *error) {
    keep(path);
    if (decision->fate != FATE_MERGED || path->folder != decision->repository)
        return true;
    AUTO_BUFFER Buffer text = {0};
    if (!commits_merge_shallow(scan, decision->repository, &text, error))
        return false;
    if (text.length <= path->of[SIDE_NOW].size)
        return true;
    path->target = path->of[SIDE_TO];
    path->target.size = text.length;
    return objects_put(scan->store, NULL, text.data, text.length, &path->target.hash, error);
}

// Whether the session put it there for git to obey: a hook, an unknown file, a pointer to another repository.
static bool is_planted(const RepoPath *path) {
    if (path->part == PART_POINTER)
        return path->folder == path->folder->repository && strcmp(path->inner, "commondir") == 0;
    if (path->part != PART_OTHER)
        return false;
    const Entry *from = &path->of[SIDE_FROM];
    return from->kind != ENTRY_FILE || git_entry_classify(path->inner, S_IFREG).kind != GIT_ENTRY_PATTERNS;
}

// In a folder that `to` does not have, and which stays.
static bool settle_in_kept(const RepoScan *scan, RepoPath *path, Error *error) {
    if (scan->request->is_apply || !is_planted(path))
        keep(path);
    if (scan->request->is_apply || path->part != PART_CONFIG || !repo_path_is_changed(path))
        return true;
    return repo_config_disarm(scan, path, error);
}

static bool settle_path(const RepoScan *scan, const Decision *decision, RepoPath *path, Error *error) {
    const GitFolder *folder = path->folder;
    bool is_restored = decision->fate == FATE_RESTORED;
    if (!folder->exists[SIDE_TO] && folder->exists[SIDE_NOW] && !folder->moves)
        return settle_in_kept(scan, path, error);
    // What is gone comes back whole, or not at all.
    if (!folder->exists[SIDE_NOW] && !path->of[SIDE_NOW].kind) {
        repo_path_settle(path, &path->of[folder->moves ? SIDE_TO : SIDE_NOW]);
        return true;
    }
    if (path->part == PART_OTHER || path->part == PART_POINTER)
        return true;
    if (path->part == PART_CONFIG)
        return !repo_path_is_changed(path) || repo_config_settle(scan, path, !is_restored, error);
    if (path->part == PART_SHALLOW && !is_restored)
        return settle_shallow(scan, decision, path, error);
    bool is_folder_throughout = entry_is_folder(&path->of[SIDE_TO]) && entry_is_folder(&path->of[SIDE_NOW]);
    bool is_loose = path->part == PART_NOTE || path->part == PART_TEMPORARY;
    if (path->part == PART_INDEX) {
        settle_index(scan, decision, path);
    } else if (is_loose && folder->exists[SIDE_TO]) {
        // A lock never comes back into a repository that is in use.
        if (repo_path_is_touched(path) || (!is_restored && path->part == PART_TEMPORARY && path->of[SIDE_TO].kind))
            keep(path);
    } else if (is_restored || is_loose) {
        if (!is_folder_throughout)
            restore(path);
    } else if (!is_folder_throughout) {
        settle_part(scan, decision, path);
    }
    return true;
}

// How much has been reported and written, so that a merge that fails can be taken out again.
typedef struct {
    size_t notes, conflicts, written;
} Progress;

static Progress note_progress(const RepoScan *scan) {
    return (Progress){scan->report->notes.count, scan->report->conflicts.count, scan->written.count};
}

static void truncate_list(StringList *list, size_t count) {
    while (list->count > count)
        memory_release((void *)&list->items[--list->count]);
}

static void go_back(RepoScan *scan, const Progress *progress) {
    truncate_list(&scan->report->notes, progress->notes);
    truncate_list(&scan->report->conflicts, progress->conflicts);
    while (scan->written.count > progress->written)
        free(scan->written.items[--scan->written.count].path);
}

static void set_moves(GitFolder *repository, bool moves) {
    for (GitFolder *folder = repository; folder; folder = folder->next)
        folder->moves = moves;
}

// Restoring needs no git, so it goes ahead even if git cannot say what it means for commits.
static Fate decide_unused(RepoScan *scan, GitFolder *repository, size_t *deleted) {
    set_moves(repository, true);
    bool is_deleted = !repository->exists[SIDE_TO];
    bool comes_back = !repository->exists[SIDE_NOW] && !scan->request->is_apply;
    if (!repository->are_refs_changed || comes_back || (is_deleted && !repository->exists[SIDE_NOW]))
        return FATE_RESTORED;
    if (is_deleted && ++*deleted > MAX_DELETED_LISTED)
        return FATE_RESTORED;
    Progress progress = note_progress(scan);
    Error error;
    if (repo_merge_whole(scan, repository, &error))
        return FATE_RESTORED;
    go_back(scan, &progress);
    list_adopt(&scan->report->notes, string_format("Cannot tell which commits in %s/ lose their branch: %s",
                                                   repository->path, error.message));
    return FATE_RESTORED;
}

static Fate decide_used(RepoScan *scan, GitFolder *repository, Supply *supply) {
    if (!repository->exists[SIDE_TO]) {
        if (repository->exists[SIDE_NOW])
            repo_scan_conflict(scan, repository->path,
                               "a repository that has been used since, and stays even with --force");
        return FATE_LEFT;
    }
    if (!repository->exists[SIDE_NOW]) {
        if (scan->request->force) {
            set_moves(repository, true);
            return FATE_RESTORED;
        }
        repo_scan_conflict(scan, repository->path, "deleted since, or no longer a repository");
        return FATE_LEFT;
    }
    if (!repository->are_refs_changed) {
        *supply = SUPPLY_CHANGED;
        return FATE_MERGED;
    }
    Progress progress = note_progress(scan);
    Error error;
    if (repo_merge(scan, repository, supply, &error))
        return FATE_MERGED;
    go_back(scan, &progress);
    set_moves(repository, false);
    repo_scan_conflict(scan, repository->path, "used since, and cannot be merged: %s", error.message);
    return FATE_LEFT;
}

static Decision decide(RepoScan *scan, GitFolder *repository, size_t *deleted) {
    Decision decision = {.repository = repository, .fate = FATE_LEFT};
    // The person's commits may name those that the session made in a submodule.
    const GitFolder *superproject = repository->superproject;
    if (superproject && superproject->has_new_commits && repository->exists[SIDE_NOW])
        repository->is_used = true;
    if (!repo_scan_is_requested(scan, repository->path)) {
        repository->is_used = true;
    } else if (repository->lock) {
        repository->is_used = true;
        repo_scan_conflict(scan, repository->path, "git is working in it. If none runs, remove %s", repository->lock);
    } else if (repository->is_used) {
        decision.fate = decide_used(scan, repository, &decision.supply);
    } else {
        decision.fate = decide_unused(scan, repository, deleted);
    }
    return decision;
}

static bool settle_repositories(RepoScan *scan, Error *error) {
    size_t deleted = 0;
    for (size_t i = 0; i < scan->folder_count; i++) {
        GitFolder *repository = scan->folders[i];
        if (repository != repository->repository || !(repository->is_changed || scan->is_rebase))
            continue;
        json_object_set_new_nocheck(scan->report->repositories, repository->path, json_true());
        Decision decision = decide(scan, repository, &deleted);
        // Git has looked for objects in the project, which may have more of them than the snapshot in `now`.
        if (scan->is_rebase && decision.fate == FATE_MERGED && repository->are_refs_changed)
            decision.supply = SUPPLY_ALL;
        for (RepoPath *path = NULL; (path = repo_scan_next(scan, repository, path));)
            if (repo_scan_is_requested(scan, path->path) && !settle_path(scan, &decision, path, error))
                return false;
    }
    if (deleted > MAX_DELETED_LISTED)
        list_adopt(&scan->report->notes, string_format("This deletes %zu more repositories, with all their commits.",
                                                       deleted - MAX_DELETED_LISTED));
    return true;
}

// A settled path starts from what is there now, so that the merge of files finds no conflict.
static const Entry *rewritten_entry(const RepoPath *path, Side side) {
    if (!path->is_settled)
        return &path->of[side];
    return side == SIDE_FROM ? &path->of[SIDE_NOW] : &path->target;
}

static const Entry *find_folder_entry(const RepoPath *path) {
    if (entry_is_folder(&path->of[SIDE_NOW]))
        return &path->of[SIDE_NOW];
    return entry_is_folder(&path->of[SIDE_TO]) ? &path->of[SIDE_TO] : &path->of[SIDE_FROM];
}

static bool rewrite(const RepoScan *scan, Side side, Snapshot *snapshot, Error *error) {
    AUTO_CHANGES ChangeList changes = {0};
    AUTO_FREE bool *is_occupied = memory_allocate(scan->count, sizeof *is_occupied);
    // From the leaves up, since whatever is there needs its folder.
    for (size_t i = scan->count; i-- > 1;) {
        const RepoPath *path = &scan->paths[i];
        const Entry *entry = rewritten_entry(path, side);
        if (is_occupied[i] && !entry_is_folder(entry))
            entry = find_folder_entry(path);
        is_occupied[path->parent] |= entry->kind != ENTRY_ABSENT;
        if (!entry_same(entry, &path->of[side]))
            changes_add(&changes, path->path, NULL, entry);
    }
    Snapshot original = *snapshot;
    return changes_patch(scan->store, &original, &changes, snapshot, error);
}

// The merge of files refuses a requested path at which `from` and `to` do not differ, as they may no longer do.
static void note_matched_paths(const RepoScan *scan) {
    const StringList *paths = &scan->report->paths;
    for (size_t i = 0; i < paths->count; i++) {
        bool is_matched = false;
        for (const RepoPath *path = scan->paths; !is_matched && path < scan->paths + scan->count; path++)
            is_matched = path->is_settled && repo_path_is_changed(path) &&
                         (strcmp(paths->items[i], ".") == 0 || path_below(path->path, paths->items[i]));
        if (is_matched)
            list_add(&scan->report->matched, paths->items[i]);
    }
}

static bool rewrite_request(RepoScan *scan, MergeRequest *request, Error *error) {
    note_matched_paths(scan);
    if (!rewrite(scan, SIDE_FROM, &request->from, error))
        return false;
    Snapshot settled = request->to;
    if (!rewrite(scan, SIDE_TO, &settled, error))
        return false;
    return changes_patch(scan->store, &settled, &scan->written, &request->to, error);
}

static bool scan_and_rewrite(RepoScan *scan, MergeRequest *request, Error *error) {
    scan->report->repositories = json_object();
    request->paths = &scan->report->paths;
    char project[PATH_MAX];
    if (!platform_descriptor_path(request->project, project))
        return error_errno(error, "cannot find the project's path");
    scan->project = string_copy(project);
    if (!repo_scan_make(scan, error))
        return false;
    if (!widen_paths(scan, error))
        return false;
    if (!repo_trees_hold(scan, error))
        return false;
    if (!settle_repositories(scan, error))
        return false;
    if (!repo_trees_settle(scan, error))
        return false;
    return rewrite_request(scan, request, error);
}

bool repos_prepare(ObjectStore *store, MergeRequest *request, RepoReport *report, Error *error) {
    if (!request->id)
        return true;
    list_extend(&report->paths, request->paths);
    AUTO_REPO_SCAN RepoScan scan = {.store = store, .request = request, .report = report};
    return scan_and_rewrite(&scan, request, error);
}

// Lists the repositories that differ both between the request's `from` and `now`, and between `now` and `next`.
static bool find_used_between(ObjectStore *store, const MergeRequest *request, const Snapshot *next, StringList *paths,
                              Error *error) {
    MergeRequest later = {.from = request->now, .to = *next, .now = request->from, .draft = request->draft};
    AUTO_REPO_SCAN RepoScan scan = {.store = store, .request = &later};
    if (!repo_scan_make(&scan, error))
        return false;
    for (size_t i = 0; i < scan.folder_count; i++) {
        const GitFolder *folder = scan.folders[i];
        bool is_used = !hash_equal(&folder->of[SIDE_FROM].hash, &folder->of[SIDE_NOW].hash);
        if (folder->is_changed && folder->exists[SIDE_FROM] && is_used)
            list_add(paths, folder->path);
    }
    return true;
}

bool repos_rebase(ObjectStore *store, MergeRequest *request, const Snapshot *next, Error *error) {
    AUTO(repos_report_free) RepoReport report = {0};
    if (!find_used_between(store, request, next, &report.paths, error))
        return false;
    if (report.paths.count == 0)
        return true;
    AUTO_REPO_SCAN RepoScan scan = {.store = store, .request = request, .report = &report, .is_rebase = true};
    bool is_done = scan_and_rewrite(&scan, request, error);
    request->paths = NULL;
    return is_done;
}

bool repos_has(const RepoReport *report, const char *path) {
    return json_object_get(report->repositories, path);
}

void repos_print(const RepoReport *report, Verdict verdict) {
    for (size_t i = 0; verdict == VERDICT_DO && i < report->notes.count; i++)
        output_line(stdout, COLOUR_NONE, "%s", report->notes.items[i]);
    if (verdict != VERDICT_CONFLICT || report->conflicts.count == 0)
        return;
    output_line(stdout, COLOUR_RED, "In conflict in a repository, and left as they are:");
    for (size_t i = 0; i < report->conflicts.count; i++)
        output_line(stdout, COLOUR_NONE, "%s", report->conflicts.items[i]);
}

void repos_report_free(RepoReport *report) {
    list_free(&report->notes);
    list_free(&report->conflicts);
    list_free(&report->paths);
    list_free(&report->matched);
    json_decref(report->repositories);
    report->repositories = NULL;
}
