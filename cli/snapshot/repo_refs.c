#include "cli/snapshot/repo_refs.h"

#include <stdlib.h>

#include "cli/snapshot/git_refs.h"
#include "lib/base/path.h"

bool ref_is_private(const Ref *ref) {
    return !path_below(ref->name, "refs") || path_below(ref->name, "refs/bisect") ||
           path_below(ref->name, "refs/worktree") || path_below(ref->name, "refs/rewritten");
}

bool ref_is_fetched(const Ref *ref) {
    return path_below(ref->name, "refs/remotes") || path_below(ref->name, "refs/prefetch");
}

bool ref_is_changed(const Ref *ref) {
    return strcmp(ref->of[SIDE_FROM], ref->of[SIDE_TO]) != 0;
}

bool ref_is_touched(const Ref *ref) {
    return strcmp(ref->of[SIDE_NOW], ref->of[SIDE_FROM]) != 0 && strcmp(ref->of[SIDE_NOW], ref->of[SIDE_TO]) != 0;
}

static int compare_refs(const void *left, const void *right) {
    return strcmp(((const Ref *)left)->name, ((const Ref *)right)->name);
}

Ref *refs_find(const RefTable *table, const char *name) {
    return bsearch(&(Ref){.name = (char *)name}, table->items, table->count, sizeof(Ref), compare_refs);
}

// Takes `value` over. Until join_sides, a ref has an item for each snapshot that has it.
static void add_value(RefTable *table, const char *name, Side side, char *value) {
    // The array doubles whenever the count is a power of two.
    if ((table->count & (table->count - 1)) == 0)
        table->items = memory_resize(table->items, 2 * table->count + 1, sizeof *table->items);
    Ref *ref = &table->items[table->count++];
    *ref = (Ref){.name = string_copy(name)};
    ref->of[side] = value;
}

static void ref_free(Ref *ref) {
    free(ref->name);
    for (Side side = 0; side < SIDE_COUNT; side++)
        free(ref->of[side]);
}

static void join_sides(RefTable *table) {
    qsort(table->items, table->count, sizeof *table->items, compare_refs);
    size_t kept = 0;
    for (size_t i = 0; i < table->count; i++) {
        Ref ref = table->items[i];
        if (kept == 0 || strcmp(table->items[kept - 1].name, ref.name) != 0) {
            table->items[kept++] = ref;
            continue;
        }
        for (Side side = 0; side < SIDE_COUNT; side++)
            if (!table->items[kept - 1].of[side])
                table->items[kept - 1].of[side] = TAKE(ref.of[side]);
        ref_free(&ref);
    }
    table->count = kept;
    for (Ref *ref = table->items; ref < table->items + table->count; ref++) {
        for (Side side = 0; side < SIDE_COUNT; side++)
            if (!ref->of[side])
                ref->of[side] = string_copy("");
        ref->result = ref->of[SIDE_NOW];
    }
}

// In reftable these are refs, and in files they are notes.
static bool is_leftover(const char *name) {
    return strcmp(name, "ORIG_HEAD") == 0 || strcmp(name, "AUTO_MERGE") == 0 || strcmp(name, "REBASE_HEAD") == 0;
}

// Git passes over a ref with a name that it does not allow, and so does a merge. A name straight in the folder, such as
// MERGE_HEAD, comes only from git's own list of a reftable.
static bool is_to_merge(const char *name, const char *value) {
    if (path_below(name, "refs"))
        return value[0] && git_ref_name_is_valid(name);
    return strcmp(name, "HEAD") != 0 && !is_leftover(name);
}

static void copy_side(RefTable *table, Side source, Side side) {
    for (size_t i = 0, count = table->count; i < count; i++)
        if (table->items[i].of[source])
            add_value(table, table->items[i].name, side, string_copy(table->items[i].of[source]));
}

static bool read_side(const RepoScan *scan, const GitFolder *folder, Side side, RefTable *table, Error *error) {
    if (side != SIDE_FROM && hash_equal(&folder->of[side].hash, &folder->of[SIDE_FROM].hash)) {
        copy_side(table, SIDE_FROM, side);
        return true;
    }
    // What is left of a deleted worktree's folder has no refs, and git would call its reftable damaged.
    bool is_gone = folder != folder->repository && !folder->exists[side];
    const Entry *entry = is_gone ? &(Entry){0} : &folder->of[side];
    AUTO_JSON *refs = git_refs_read(scan->store, entry, &folder->repository->formats[side], error);
    if (!refs)
        return false;
    const char *head = git_refs_get(refs, "HEAD");
    add_value(table, "HEAD", side, string_copy(head ? head : ""));
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(refs, name, value) {
        if (is_to_merge(name, json_string_value(value)))
            add_value(table, name, side, string_copy(json_string_value(value)));
    }
    return true;
}

bool refs_read(const RepoScan *scan, const GitFolder *folder, RefTable *table, Error *error) {
    for (Side side = 0; side < SIDE_COUNT; side++)
        if (!read_side(scan, folder, side, table, error))
            return false;
    join_sides(table);
    return true;
}

static bool copy_to_scratch(const RepoScan *scan, const GitFolder *repository, Side side, GitScratch *scratch,
                            Error *error) {
    if (!git_scratch_make(&repository->formats[side], scratch, error))
        return false;
    if (!git_copy_in_refs(scan->store, &repository->of[side], scratch, error))
        return false;
    if (scratch->format.is_reftable)
        return true;
    // Git reads nothing where HEAD is spoilt.
    static const char unborn[] = GIT_SYMBOLIC "refs/heads/unborn\n";
    return git_scratch_write(scratch, "HEAD", unborn, strlen(unborn), error);
}

// Unlike `git log`, this reads the stash's log without looking for its commits.
static bool has_more_stashes_than(const GitScratch *scratch, size_t count) {
    AUTO_FREE char *next = string_format(STASH_REF "@{%zu}", count);
    return git_scratch_run(scratch, &(GitCommand){.words = GIT_WORDS("rev-parse", "--verify", next)}, &(Error){0});
}

static bool list_stashes(const GitScratch *scratch, StringList *stash, bool *is_whole, Error *error) {
    const char *const *walk =
        GIT_WORDS("log", "--ignore-missing", "--walk-reflogs", "--format=%H %gs", STASH_REF, "--");
    if (!git_scratch_list(scratch, walk, NULL, stash, error))
        return false;
    // After `git reflog expire` the ref alone holds the newest.
    const char *const *newest = GIT_WORDS("log", "--ignore-missing", "-1", "--format=%H %s", STASH_REF, "--");
    if (stash->count == 0 && !git_scratch_list(scratch, newest, NULL, stash, error))
        return false;
    if (is_whole)
        *is_whole = stash->count > 0 && !has_more_stashes_than(scratch, stash->count);
    return true;
}

bool refs_read_stash(const RepoScan *scan, const GitFolder *repository, Side side, const char *objects,
                     StringList *stash, bool *is_whole, Error *error) {
    AUTO_GIT_SCRATCH GitScratch scratch = {0};
    if (!copy_to_scratch(scan, repository, side, &scratch, error))
        return false;
    if (!git_scratch_borrow(&scratch, objects, error))
        return false;
    Entry log;
    if (!git_copy_find(scan->store, &repository->of[side], "logs/" STASH_REF, &log, error))
        return false;
    if (!git_copy_in(scan->store, &log, &scratch, "logs/" STASH_REF, error))
        return false;
    return list_stashes(&scratch, stash, is_whole, error);
}

void refs_free(RefTable *table) {
    for (size_t i = 0; i < table->count; i++)
        ref_free(&table->items[i]);
    free(table->items);
    *table = (RefTable){0};
}
