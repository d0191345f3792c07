#include "cli/snapshot/repo_scan.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/path.h"
#include "lib/base/text.h"

typedef struct {
    RepoScan *scan;
    // These are by depth, for the folders that are being visited.
    size_t places[TREE_MAX_DEPTH + 2];
    bool is_in_new_tree[TREE_MAX_DEPTH + 2];
} Visitor;

bool repo_path_is_changed(const RepoPath *path) {
    return !entry_same(&path->of[SIDE_FROM], &path->of[SIDE_TO]);
}

bool repo_path_is_touched(const RepoPath *path) {
    const Entry *now = &path->of[SIDE_NOW];
    return !entry_same(&path->of[SIDE_FROM], now) && !entry_same(&path->of[SIDE_TO], now);
}

bool repo_scan_is_requested(const RepoScan *scan, const char *path) {
    const StringList *paths = scan->request->paths;
    for (size_t i = 0; i < paths->count; i++)
        if (strcmp(paths->items[i], ".") == 0 || path_below(path, paths->items[i]))
            return true;
    return paths->count == 0;
}

void repo_path_settle(RepoPath *path, const Entry *target) {
    path->is_settled = true;
    path->target = *target;
}

void repo_scan_conflict(const RepoScan *scan, const char *path, const char *format, ...) {
    char reason[sizeof(Error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    list_adopt(&scan->report->conflicts, string_format("  %s/ (%s)", path, reason));
}

RepoPath *repo_scan_next(const RepoScan *scan, const GitFolder *repository, const RepoPath *path) {
    size_t at = path ? (size_t)(path - scan->paths) + 1 : repository->at;
    for (; at < scan->paths[repository->at].end; at = scan->paths[at].end)
        if (scan->paths[at].folder->repository == repository)
            return &scan->paths[at];
    return NULL;
}

static bool is_one_of(const char *name, const char *const *names) {
    for (; *names; names++)
        if (strcmp(name, *names) == 0)
            return true;
    return false;
}

// Git leaves these behind when it has finished, so they are no sign of unfinished work.
static bool is_leftover(const RepoPath *path) {
    static const char *const names[] = {"ORIG_HEAD", "FETCH_HEAD", "AUTO_MERGE", "REBASE_HEAD", "MERGE_RR", NULL};
    return is_one_of(path->inner, names);
}

static Part part_of_folder(const RepoPath *path) {
    static const char *const of_state[] = {"rebase-merge", "rebase-apply", "sequencer", NULL};
    if (is_one_of(path->inner, of_state))
        return PART_STATE;
    return git_entry_classify(path->inner, S_IFDIR).kind == GIT_ENTRY_FOLDER ? PART_FOLDER : PART_OTHER;
}

static Part part_of_file(const RepoPath *path) {
    static const Part parts[] = {
        [GIT_ENTRY_OBJECT] = PART_OBJECT,    [GIT_ENTRY_LFS_OBJECT] = PART_OBJECT,
        [GIT_ENTRY_CACHE] = PART_CACHE,      [GIT_ENTRY_HEAD] = PART_REFS,
        [GIT_ENTRY_REF] = PART_REFS,         [GIT_ENTRY_ROOT_REF] = PART_STATE,
        [GIT_ENTRY_PACKED_REFS] = PART_REFS, [GIT_ENTRY_REFTABLE] = PART_REFS,
        [GIT_ENTRY_LOG] = PART_REFS,         [GIT_ENTRY_INDEX] = PART_INDEX,
        [GIT_ENTRY_SHALLOW] = PART_SHALLOW,  [GIT_ENTRY_STATE] = PART_STATE,
        [GIT_ENTRY_NOTE] = PART_NOTE,        [GIT_ENTRY_TEMPORARY] = PART_TEMPORARY,
        [GIT_ENTRY_CONFIG] = PART_CONFIG,    [GIT_ENTRY_COMMANDS] = PART_STATE,
        [GIT_ENTRY_POINTER] = PART_POINTER,
    };
    if (is_leftover(path))
        return PART_NOTE;
    GitEntryKind kind = git_entry_classify(path->inner, S_IFREG).kind;
    if (kind == GIT_ENTRY_OVERRIDE && path_below(path->inner, "refs"))
        return PART_REFS;
    return kind < COUNT_OF(parts) ? parts[kind] : PART_OTHER;
}

static Part part_of(const RepoScan *scan, const RepoPath *path) {
    bool is_file = false;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        EntryKind kind = path->of[side].kind;
        if (kind == ENTRY_LINK || kind == ENTRY_SPECIAL)
            return PART_OTHER;
        is_file |= kind == ENTRY_FILE;
    }
    if (!path->inner[0])
        return is_file ? PART_OTHER : PART_FOLDER;
    // The merge of files clears up after a run that was cut short.
    if (text_starts_with(path_name(path->path), scan->request->draft))
        return PART_OTHER;
    // Whatever is a repository in there has a GitFolder of its own.
    if (path_below(path->inner, "modules"))
        return PART_OTHER;
    return is_file ? part_of_file(path) : part_of_folder(path);
}

// What one snapshot's folder holds, of the names that tell what it is.
typedef struct {
    bool has_head, has_objects_and_refs, has_dot_git;
} Signs;

static bool read_signs(ObjectStore *store, const Entry *folder, Signs *signs, Error *error) {
    *signs = (Signs){0};
    if (!entry_is_folder(folder))
        return true;
    AUTO_LISTING Listing listing = {0};
    if (!listing_load(store, &folder->hash, &listing, error))
        return false;
    signs->has_head = listing_find(&listing, "HEAD")->kind != ENTRY_ABSENT;
    signs->has_objects_and_refs = listing_find(&listing, "objects")->kind && listing_find(&listing, "refs")->kind;
    signs->has_dot_git = listing_find(&listing, ".git")->kind != ENTRY_ABSENT;
    return true;
}

static GitFolder *add_folder(RepoScan *scan, RepoPath *path) {
    // The array doubles whenever the count is a power of two.
    if ((scan->folder_count & (scan->folder_count - 1)) == 0)
        scan->folders = memory_resize(scan->folders, 2 * scan->folder_count + 1, sizeof(GitFolder *));
    GitFolder *folder = memory_allocate(1, sizeof *folder);
    scan->folders[scan->folder_count++] = folder;
    *folder = (GitFolder){.at = (size_t)(path - scan->paths), .path = path->path, .repository = folder};
    memcpy(folder->of, path->of, sizeof folder->of);
    path->folder = folder;
    path->inner = "";
    return folder;
}

static bool is_worktrees(const RepoPath *path) {
    return path->folder && path->folder->repository == path->folder && strcmp(path->inner, "worktrees") == 0;
}

static void add_worktree(RepoScan *scan, RepoPath *path, const Signs *signs) {
    GitFolder *repository = path->folder;
    GitFolder *folder = add_folder(scan, path);
    folder->repository = repository;
    folder->next = repository->next;
    repository->next = folder;
    for (Side side = 0; side < SIDE_COUNT; side++)
        folder->exists[side] = signs[side].has_head;
}

static void add_if_repository(RepoScan *scan, RepoPath *path, const Signs *signs) {
    GitFolder *outer = path->folder;
    bool is_module = outer && path_below(path->inner, "modules");
    // Branches can have any names, such as x/HEAD, x/objects and x/refs.
    if (outer && !is_module && part_of_folder(path) != PART_OTHER)
        return;
    bool exists[SIDE_COUNT], is_repository = false;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        exists[side] = signs[side].has_head && signs[side].has_objects_and_refs;
        is_repository |= exists[side];
    }
    if (!is_repository)
        return;
    GitFolder *folder = add_folder(scan, path);
    memcpy(folder->exists, exists, sizeof exists);
    folder->superproject = is_module ? outer->repository : NULL;
}

// Moves the paths in memory, so no pointer to one outlives this.
static RepoPath *add_path(Visitor *visitor, const char *name, size_t depth, const Entry *entries) {
    RepoScan *scan = visitor->scan;
    // The array doubles whenever the count is a power of two.
    if ((scan->count & (scan->count - 1)) == 0)
        scan->paths = memory_resize(scan->paths, 2 * scan->count + 1, sizeof *scan->paths);
    size_t at = scan->count++;
    visitor->places[depth] = at;
    RepoPath *path = &scan->paths[at];
    *path = (RepoPath){.path = string_copy(name), .end = at + 1, .inner = ""};
    memcpy(path->of, entries, sizeof path->of);
    if (depth == 0)
        return path;
    path->parent = visitor->places[depth - 1];
    path->folder = scan->paths[path->parent].folder;
    if (path->folder)
        path->inner = path->folder->at == 0 ? path->path : path_below(path->path, path->folder->path);
    return path;
}

// The same, down to all that a folder holds.
static bool is_identical(const Entry *first, const Entry *second) {
    return entry_same(first, second) && (!entry_is_folder(first) || hash_equal(&first->hash, &second->hash));
}

static bool is_of_interest(const Visitor *visitor, const char *name, size_t depth, const Entry *entries) {
    if (depth == 0)
        return true;
    const RepoPath *parent = &visitor->scan->paths[visitor->places[depth - 1]];
    // Even a worktree that nobody has changed has a branch checked out.
    if (is_worktrees(parent) || (parent->folder && strcmp(path_name(name), "worktrees") == 0))
        return true;
    if (is_identical(&entries[SIDE_FROM], &entries[SIDE_TO]) && is_identical(&entries[SIDE_FROM], &entries[SIDE_NOW]))
        return false;
    if (parent->folder || visitor->is_in_new_tree[depth - 1] || strcmp(path_name(name), ".git") == 0)
        return true;
    return entry_is_folder(&entries[SIDE_FROM]) || entry_is_folder(&entries[SIDE_TO]) ||
           entry_is_folder(&entries[SIDE_NOW]);
}

static Visit visit_path(void *context, const char *name, size_t depth, const Entry *entries, Error *error) {
    Visitor *visitor = context;
    RepoScan *scan = visitor->scan;
    if (!is_of_interest(visitor, name, depth, entries))
        return VISIT_SKIP;
    RepoPath *path = add_path(visitor, name, depth, entries);
    Signs signs[SIDE_COUNT];
    for (Side side = 0; side < SIDE_COUNT; side++)
        if (!read_signs(scan->store, &entries[side], &signs[side], error))
            return VISIT_FAILED;
    if (depth > 0 && is_worktrees(&scan->paths[path->parent]))
        add_worktree(scan, path, signs);
    else
        add_if_repository(scan, path, signs);
    if (path->folder)
        path->part = part_of(scan, path);
    bool is_new_tree = signs[SIDE_FROM].has_dot_git && hash_is_empty(&entries[SIDE_TO].hash);
    visitor->is_in_new_tree[depth] = depth > 0 && (is_new_tree || visitor->is_in_new_tree[depth - 1]);
    return VISIT_ENTER;
}

// A snapshot whose config the session has removed or spoilt is taken to have the format of another.
static void read_formats(ObjectStore *store, GitFolder *repository) {
    bool is_known[SIDE_COUNT];
    GitFormat known = {0};
    for (Side side = 0; side < SIDE_COUNT; side++) {
        GitFormat *format = &repository->formats[side];
        is_known[side] = repository->exists[side];
        if (is_known[side])
            is_known[side] = git_copy_read_format(store, &repository->of[side], format, &(Error){0});
        if (is_known[side])
            known = *format;
    }
    for (Side side = 0; side < SIDE_COUNT; side++)
        if (!is_known[side])
            repository->formats[side] = known;
}

// Whether the two list the same staged files. `git status` rewrites the rest of an index.
static bool is_same_index(ObjectStore *store, const RepoPath *path, Side one, Side other) {
    if (entry_same(&path->of[one], &path->of[other]))
        return true;
    const GitFolder *folder = path->folder;
    const GitFormat *formats = folder->repository->formats;
    AUTO_GIT_INDEX GitIndex first = {0};
    if (!git_copy_read_index(store, &folder->of[one], &formats[one], &first, &(Error){0}))
        return false;
    AUTO_GIT_INDEX GitIndex second = {0};
    if (!git_copy_read_index(store, &folder->of[other], &formats[other], &second, &(Error){0}))
        return false;
    return git_index_same(&first, &second);
}

static void compare_indexes(ObjectStore *store, const RepoPath *path) {
    GitFolder *folder = path->folder;
    folder->is_index_changed = !is_same_index(store, path, SIDE_FROM, SIDE_TO);
    folder->is_index_as_from = is_same_index(store, path, SIDE_FROM, SIDE_NOW);
    folder->is_index_touched = !folder->is_index_as_from && !is_same_index(store, path, SIDE_TO, SIDE_NOW);
}

// One that the session left is stale, since the session has ended. Locks are often empty, so they go by their inode and
// age.
static bool is_live_lock(const RepoPath *path) {
    const Entry *now = &path->of[SIDE_NOW];
    if (!now->kind || (!text_ends_with(path->inner, ".lock") && strcmp(path->inner, "gc.pid") != 0))
        return false;
    if (!repo_path_is_changed(path) || entry_same(now, &path->of[SIDE_TO]))
        return repo_path_is_touched(path);
    const Entry *left = &path->of[SIDE_FROM];
    return now->inode != left->inode || now->modified != left->modified;
}

static void note_change(const RepoPath *path) {
    GitFolder *folder = path->folder, *repository = folder->repository;
    repository->is_changed = true;
    folder->is_state_changed |= path->part == PART_STATE;
    repository->are_refs_changed |= path->part == PART_STATE || path->part == PART_REFS;
    // A pack that no snapshot has cannot be put back, so the packs that replaced it must stay.
    if (path->part == PART_OBJECT && path->of[SIDE_TO].omitted && repository->exists[SIDE_NOW])
        repository->is_used = true;
}

static void note_touch(const RepoPath *path) {
    GitFolder *folder = path->folder, *repository = folder->repository;
    if (path->part == PART_FOLDER || path->part == PART_INDEX || is_leftover(path))
        return;
    if (path->part == PART_OTHER && git_entry_classify(path->inner, S_IFREG).kind == GIT_ENTRY_UNKNOWN)
        return;
    folder->is_state_touched |= path->part == PART_STATE;
    repository->is_cache_touched |= path->part == PART_CACHE;
    // `git gc` rewrites the refs and logs of every worktree, so only reading them can tell.
    folder->is_touched |= path->part != PART_REFS;
    // Settings, hooks and notes depend on nothing else, unless the whole folder is to go.
    bool stands_alone = path->part == PART_OTHER || path->part == PART_CONFIG || path->part == PART_NOTE;
    repository->is_used |= !stands_alone || !folder->exists[SIDE_TO];
}

static void examine(RepoScan *scan, GitFolder *repository) {
    read_formats(scan->store, repository);
    for (GitFolder *folder = repository; folder; folder = folder->next)
        folder->is_index_as_from = true;
    for (RepoPath *path = NULL; (path = repo_scan_next(scan, repository, path));) {
        if (path->part == PART_INDEX && strcmp(path->inner, "index") == 0)
            compare_indexes(scan->store, path);
        if (path->part == PART_TEMPORARY && is_live_lock(path))
            repository->lock = path->path;
        if (repo_path_is_changed(path))
            note_change(path);
        if (repo_path_is_touched(path))
            note_touch(path);
    }
    for (const GitFolder *folder = repository; folder; folder = folder->next) {
        repository->are_refs_changed |= folder->is_index_changed;
        repository->is_used |= folder->is_index_touched;
    }
    repository->has_new_commits = repository->is_used;
}

bool repo_scan_make(RepoScan *scan, Error *error) {
    const MergeRequest *request = scan->request;
    Snapshot snapshots[] = {[SIDE_FROM] = request->from, [SIDE_TO] = request->to, [SIDE_NOW] = request->now};
    Visitor visitor = {.scan = scan};
    if (!snapshot_visit(scan->store, snapshots, SIDE_COUNT, visit_path, &visitor, error))
        return false;
    for (size_t i = scan->count; i-- > 1;) {
        RepoPath *parent = &scan->paths[scan->paths[i].parent];
        if (scan->paths[i].end > parent->end)
            parent->end = scan->paths[i].end;
    }
    for (size_t i = 0; i < scan->folder_count; i++)
        if (scan->folders[i]->repository == scan->folders[i])
            examine(scan, scan->folders[i]);
    return true;
}

void repo_scan_free(RepoScan *scan) {
    for (size_t i = 0; i < scan->count; i++)
        free(scan->paths[i].path);
    for (size_t i = 0; i < scan->folder_count; i++)
        free(scan->folders[i]);
    free(scan->paths);
    free(scan->folders);
    free(scan->project);
    changes_free(&scan->written);
    *scan = (RepoScan){0};
}
