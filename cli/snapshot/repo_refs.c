#include "cli/snapshot/repo_refs.h"

#include <stdlib.h>

#include "lib/base/path.h"
#include "lib/base/text.h"

#define SYMBOLIC "ref: "

enum { MAX_HEAD_BYTES = 4096 };

const char *ref_target(const char *value) {
    return text_starts_with(value, SYMBOLIC) ? value + strlen(SYMBOLIC) : NULL;
}

bool ref_is_id(const char *value) {
    return value[0] && !ref_target(value);
}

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

// Anything that git would not take for a HEAD counts as none.
static char *parse_head(const char *text, const GitFormat *format) {
    size_t id_bytes = git_format_id_bytes(format);
    if (git_starts_with_id(text, id_bytes))
        return string_format("%.*s", (int)(2 * id_bytes), text);
    if (!text_starts_with(text, "ref:"))
        return string_copy("");
    const char *name = text + strlen("ref:");
    name += strspn(name, " \t");
    if (!text_starts_with(name, "refs/"))
        return string_copy("");
    return string_format(SYMBOLIC "%.*s", (int)strcspn(name, " \t\r\n"), name);
}

// In reftable these are refs, and in files they are notes.
static bool is_leftover(const char *name) {
    return strcmp(name, "ORIG_HEAD") == 0 || strcmp(name, "AUTO_MERGE") == 0 || strcmp(name, "REBASE_HEAD") == 0;
}

// Returns whether HEAD was among them.
static bool add_lines(RefTable *table, Side side, const Buffer *output) {
    bool has_head = false;
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(output), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_LIST StringList words = {0};
        list_split(&words, lines.items[i], ' ');
        if (words.count < 2 || is_leftover(words.items[0]))
            continue;
        has_head |= strcmp(words.items[0], "HEAD") == 0;
        add_value(table, words.items[0], side,
                  words.count > 2 ? string_format(SYMBOLIC "%s", words.items[2]) : string_copy(words.items[1]));
    }
    return has_head;
}

// A worktree's folder is read as if it were a repository of its own.
static bool copy_to_scratch(const RepoScan *scan, const GitFolder *folder, Side side, GitScratch *scratch,
                            Error *error) {
    if (!git_scratch_make(&folder->repository->formats[side], scratch, error))
        return false;
    if (!git_copy_in_refs(scan->store, &folder->of[side], scratch, error))
        return false;
    if (scratch->format.is_reftable)
        return true;
    // Git reads nothing where HEAD is spoilt.
    static const char unborn[] = SYMBOLIC "refs/heads/unborn\n";
    return git_scratch_write(scratch, "HEAD", unborn, strlen(unborn), error);
}

#define LIST_REFS "for-each-ref", "--format=%(refname) %(objectname) %(symref)"

static bool read_reftable(const RepoScan *scan, const GitFolder *folder, Side side, RefTable *table, Error *error) {
    AUTO_GIT_SCRATCH GitScratch scratch = {0};
    if (!copy_to_scratch(scan, folder, side, &scratch, error))
        return false;
    AUTO_BUFFER Buffer refs = {0};
    GitCommand list = {.words = GIT_WORDS(LIST_REFS, "--include-root-refs"), .output = &refs};
    if (!git_scratch_run(&scratch, &list, error))
        return false;
    if (add_lines(table, side, &refs))
        return true;
    // A HEAD is not listed if its branch is unborn, or is kept in another folder.
    AUTO_BUFFER Buffer head = {0};
    buffer_append_text(&head, SYMBOLIC);
    GitCommand ask = {.words = GIT_WORDS("symbolic-ref", "--quiet", "HEAD"), .output = &head, .status = &(int){0}};
    if (!git_scratch_run(&scratch, &ask, error))
        return false;
    add_value(table, "HEAD", side, parse_head(buffer_text(&head), &scratch.format));
    return true;
}

static bool read_files(const RepoScan *scan, const GitFolder *folder, Side side, RefTable *table, Error *error) {
    AUTO_BUFFER Buffer head = {0};
    if (!git_copy_read(scan->store, &folder->of[side], "HEAD", MAX_HEAD_BYTES, &head, error))
        return false;
    add_value(table, "HEAD", side, parse_head(buffer_text(&head), &folder->repository->formats[side]));
    Entry loose;
    if (!git_copy_find(scan->store, &folder->of[side], "refs", &loose, error))
        return false;
    // Most worktrees have no other ref of their own.
    if (folder != folder->repository && hash_is_empty(&loose.hash))
        return true;
    AUTO_GIT_SCRATCH GitScratch scratch = {0};
    if (!copy_to_scratch(scan, folder, side, &scratch, error))
        return false;
    AUTO_BUFFER Buffer refs = {0};
    if (!git_scratch_run(&scratch, &(GitCommand){.words = GIT_WORDS(LIST_REFS), .output = &refs}, error))
        return false;
    add_lines(table, side, &refs);
    return true;
}

static void copy_side(RefTable *table, Side source, Side side) {
    for (size_t i = 0, count = table->count; i < count; i++)
        if (table->items[i].of[source])
            add_value(table, table->items[i].name, side, string_copy(table->items[i].of[source]));
}

static bool read_side(const RepoScan *scan, const GitFolder *folder, Side side, RefTable *table, Error *error) {
    if (!entry_is_folder(&folder->of[side])) {
        add_value(table, "HEAD", side, string_copy(""));
        return true;
    }
    if (side != SIDE_FROM && hash_equal(&folder->of[side].hash, &folder->of[SIDE_FROM].hash)) {
        copy_side(table, SIDE_FROM, side);
        return true;
    }
    if (folder->repository->formats[side].is_reftable)
        return read_reftable(scan, folder, side, table, error);
    return read_files(scan, folder, side, table, error);
}

bool refs_read(const RepoScan *scan, const GitFolder *folder, RefTable *table, Error *error) {
    for (Side side = 0; side < SIDE_COUNT; side++)
        if (!read_side(scan, folder, side, table, error))
            return false;
    join_sides(table);
    return true;
}

bool refs_read_stash(const RepoScan *scan, const GitFolder *repository, Side side, const char *objects,
                     StringList *stash, Error *error) {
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
    AUTO_BUFFER Buffer lines = {0};
    GitCommand list = {.words =
                           GIT_WORDS("log", "--ignore-missing", "--walk-reflogs", "--format=%H %gs", STASH_REF, "--"),
                       .output = &lines};
    if (!git_scratch_run(&scratch, &list, error))
        return false;
    list_split(stash, buffer_text(&lines), '\n');
    return true;
}

void refs_free(RefTable *table) {
    for (size_t i = 0; i < table->count; i++)
        ref_free(&table->items[i]);
    free(table->items);
    *table = (RefTable){0};
}
