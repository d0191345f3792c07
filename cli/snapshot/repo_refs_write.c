// Git changes a scratch copy of a repository's refs, and what it wrote there becomes the target of the merge of files.
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/snapshot/repo_refs.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define TABLE_LIST "reftable/tables.list"

enum { MAX_TABLE_LIST_BYTES = 1 << 20, MAX_LOOSE_BYTES = 4096 };

typedef struct {
    RepoScan *scan;
    const GitFolder *repository;
    const RefUpdate *update;
    GitScratch scratch;
    char *reason; // for the logs
} Writer;

static void writer_free(Writer *writer) {
    git_scratch_free(&writer->scratch);
    memory_release(&writer->reason);
}

static bool is_to_write(const RefUpdate *update, const Ref *ref) {
    return strcmp(ref->result, ref->of[update->base]) != 0 && strcmp(ref->name, STASH_REF) != 0;
}

// A file among the refs that the session wrote, and that is no ref. Git can neither move nor delete it, and `git gc`
// fails while it is there.
static bool is_broken_ref(const RepoScan *scan, const GitFolder *repository, const RepoPath *path) {
    const Entry *now = &path->of[SIDE_NOW];
    const GitFormat *format = &repository->formats[SIDE_NOW];
    if (path->folder != repository || format->is_reftable || !path_below(path->inner, "refs"))
        return false;
    if (now->kind != ENTRY_FILE || !repo_path_is_changed(path) || !entry_same(now, &path->of[SIDE_FROM]))
        return false;
    if (!git_ref_name_is_valid(path->inner) || now->size > MAX_LOOSE_BYTES)
        return true;
    AUTO_BUFFER Buffer text = {0};
    if (!objects_get(scan->store, &now->hash, MAX_LOOSE_BYTES, &text, &(Error){0}))
        return false;
    AUTO_FREE char *value = git_ref_parse(&text, git_format_id_bytes(format));
    return !value[0];
}

static bool is_to_clear(const Writer *writer, const RepoPath *path) {
    return writer->update->base == SIDE_NOW && is_broken_ref(writer->scan, writer->repository, path);
}

static bool has_work(const Writer *writer) {
    const RefUpdate *update = writer->update;
    for (const RepoPath *path = NULL; (path = repo_scan_next(writer->scan, writer->repository, path));)
        if (is_to_clear(writer, path))
            return true;
    for (size_t i = 0; i < update->table->count; i++)
        if (is_to_write(update, &update->table->items[i]))
            return true;
    return update->branches.count > 0 || update->replaces_stash;
}

static bool run_transaction(const Writer *writer, const Buffer *lines, Error *error) {
    if (lines->length == 0)
        return true;
    GitCommand command = {.words = GIT_WORDS("update-ref", "-m", writer->reason, "--no-deref", "--stdin"),
                          .input = lines};
    return git_scratch_run(&writer->scratch, &command, error);
}

// Git refuses one transaction that deletes `a` and makes `a/b`, and one that moves both HEAD and its branch.
static bool write_table(const Writer *writer, Error *error) {
    const RefUpdate *update = writer->update;
    AUTO_BUFFER Buffer deletions = {0};
    AUTO_BUFFER Buffer updates = {0};
    AUTO_BUFFER Buffer head = {0};
    const Ref *first = update->table->items, *end = first + update->table->count;
    for (const Ref *ref = first; ref < end; ref++) {
        if (!is_to_write(update, ref) || git_ref_target(ref->result))
            continue;
        if (!ref->result[0])
            text_append(&deletions, "delete %s\n", ref->name);
        else
            text_append(strcmp(ref->name, "HEAD") == 0 ? &head : &updates, "update %s %s\n", ref->name, ref->result);
    }
    for (size_t i = 0; i < update->branches.count; i++) {
        const char *line = update->branches.items[i];
        int length = (int)strcspn(line, " ");
        text_append(&updates, "create %s %.*s\n", line + length + 1, length, line);
    }
    const Buffer *transactions[] = {&head, &deletions, &updates};
    for (size_t i = 0; i < COUNT_OF(transactions); i++)
        if (!run_transaction(writer, transactions[i], error))
            return false;
    for (const Ref *ref = first; ref < end; ref++) {
        if (!is_to_write(update, ref) || !git_ref_target(ref->result))
            continue;
        GitCommand point = {
            .words = GIT_WORDS("symbolic-ref", "-m", writer->reason, ref->name, git_ref_target(ref->result))};
        if (!git_scratch_run(&writer->scratch, &point, error))
            return false;
    }
    return true;
}

// The stashes are the log of one ref, so that is written again from its oldest entry.
static bool write_stash(const Writer *writer, Error *error) {
    if (!git_scratch_run(&writer->scratch, &(GitCommand){.words = GIT_WORDS("update-ref", "-d", STASH_REF)}, error))
        return false;
    const StringList *stash = &writer->update->stash;
    for (size_t i = stash->count; i-- > 0;) {
        size_t length = strcspn(stash->items[i], " ");
        AUTO_FREE char *id = string_format("%.*s", (int)length, stash->items[i]);
        const char *message = stash->items[i] + length + strspn(stash->items[i] + length, " ");
        GitCommand store = {
            .words = GIT_WORDS("update-ref", "--create-reflog", "-m", message[0] ? message : "stash", STASH_REF, id)};
        if (!git_scratch_run(&writer->scratch, &store, error))
            return false;
    }
    return true;
}

// Git ends the name of a new table with random digits. A merge is computed again after the person has agreed to it, and
// must then have the same steps. So the digits are replaced by those of the list that the tables are added to.
static bool rename_tables(const Writer *writer, Error *error) {
    ObjectStore *store = writer->scan->store;
    const GitScratch *scratch = &writer->scratch;
    AUTO_BUFFER Buffer old = {0};
    if (!git_copy_read(store, &writer->repository->of[writer->update->base], TABLE_LIST, MAX_TABLE_LIST_BYTES, &old,
                       error))
        return false;
    Hash digits = hash_of(old.data, old.length);
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(scratch->folder, TABLE_LIST, MAX_TABLE_LIST_BYTES, &text, error))
        return false;
    AUTO_LIST StringList names = {0};
    list_split(&names, buffer_text(&text), '\n');
    AUTO_BUFFER Buffer list = {0};
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i], *dash = strrchr(name, '-');
        if (!dash || strstr(buffer_text(&old), name)) {
            text_append(&list, "%s\n", name);
            continue;
        }
        AUTO_FREE char *path = path_join("reftable", name);
        AUTO_FREE char *new_path = string_format("reftable/%.*s-%.8s.ref", (int)(dash - name), name,
                                                 hash_to_text(&digits, (char[HASH_TEXT_BYTES]){0}));
        if (renameat(scratch->folder, path, scratch->folder, new_path) != 0)
            return error_errno(error, "cannot rename %s/%s", scratch->path, path);
        text_append(&list, "%s\n", path_name(new_path));
    }
    return git_scratch_write(scratch, TABLE_LIST, buffer_text(&list), list.length, error);
}

static void add_written(const Writer *writer, const char *inner, const Entry *entry) {
    AUTO_FREE char *path = path_join(writer->repository->path, inner);
    changes_add(&writer->scan->written, path, NULL, entry);
}

static bool collect(const Writer *writer, const char *inner, const Entry *old, Error *error);

// For each name that the folder had, or has now.
static bool collect_below(const Writer *writer, const char *inner, const Entry *old, Error *error) {
    AUTO_LISTING Listing listing = {0};
    if (entry_is_folder(old) && !listing_load(writer->scan->store, &old->hash, &listing, error))
        return false;
    AUTO_LIST StringList names = {0};
    AUTO_CLOSE int folder = tree_open(writer->scratch.folder, inner);
    if (folder >= 0 && !tree_list_names(folder, &names))
        return error_errno(error, "cannot read %s/%s", writer->scratch.path, inner);
    for (size_t i = 0; i < listing.count; i++)
        list_add(&names, listing.items[i].name);
    list_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        if (i > 0 && strcmp(names.items[i], names.items[i - 1]) == 0)
            continue;
        AUTO_FREE char *below = path_join(inner, names.items[i]);
        if (!collect(writer, below, listing_find(&listing, names.items[i]), error))
            return false;
    }
    return true;
}

// Notes how the scratch repository differs, at and below `inner`, from what was copied to it. What is new takes its
// mode from the repository's folder, which respects core.sharedRepository.
static bool collect(const Writer *writer, const char *inner, const Entry *old, Error *error) {
    mode_t folder_mode = writer->repository->of[writer->update->base].mode;
    struct stat status;
    if (fstatat(writer->scratch.folder, inner, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        if (errno != ENOENT)
            return error_errno(error, "cannot read %s/%s", writer->scratch.path, inner);
        // A table that is no longer listed does no harm, and `git gc` removes it. One that a running git still lists
        // must not go.
        if (old->kind == ENTRY_FILE && !old->omitted && !path_below(inner, "reftable"))
            add_written(writer, inner, &(Entry){0});
        return !entry_is_folder(old) || collect_below(writer, inner, old, error);
    }
    if (S_ISDIR(status.st_mode)) {
        if (!entry_is_folder(old))
            add_written(writer, inner, &(Entry){.kind = ENTRY_FOLDER, .mode = (uint16_t)folder_mode});
        return collect_below(writer, inner, old, error);
    }
    Entry file;
    mode_t mode = old->kind == ENTRY_FILE ? old->mode : folder_mode & 0666;
    if (!git_copy_out(writer->scan->store, &writer->scratch, inner, mode, &file, error))
        return false;
    if (!entry_same(old, &file))
        add_written(writer, inner, &file);
    return true;
}

static bool fill_scratch(Writer *writer, const char *objects, Error *error) {
    const GitFolder *repository = writer->repository;
    ObjectStore *store = writer->scan->store;
    const Entry *base = &repository->of[writer->update->base];
    GitScratch *scratch = &writer->scratch;
    if (!git_scratch_make(&repository->formats[writer->update->base], scratch, error))
        return false;
    scratch->time = time(NULL);
    if (!git_scratch_borrow(scratch, objects, error))
        return false;
    if (!git_copy_in_refs(store, base, scratch, error))
        return false;
    Entry logs;
    if (!git_copy_find(store, base, "logs", &logs, error))
        return false;
    if (!git_copy_in(store, &logs, scratch, "logs", error))
        return false;
    // A lock or a broken ref that the session left would stop git.
    for (const RepoPath *path = NULL; (path = repo_scan_next(writer->scan, repository, path));)
        if ((path->part == PART_TEMPORARY && path->folder == repository) || is_to_clear(writer, path))
            unlinkat(scratch->folder, path->inner, 0);
    return true;
}

static bool collect_all(const Writer *writer, Error *error) {
    static const char *const in_files[] = {"HEAD", "logs", "packed-refs", "refs", NULL};
    static const char *const in_reftable[] = {"reftable", NULL};
    bool is_reftable = writer->scratch.format.is_reftable;
    if (is_reftable && !rename_tables(writer, error))
        return false;
    for (const char *const *name = is_reftable ? in_reftable : in_files; *name; name++) {
        Entry old;
        if (!git_copy_find(writer->scan->store, &writer->repository->of[writer->update->base], *name, &old, error))
            return false;
        if (!collect(writer, *name, &old, error))
            return false;
    }
    return true;
}

bool refs_write(RepoScan *scan, const GitFolder *repository, const RefUpdate *update, const char *objects,
                Error *error) {
    AUTO(writer_free) Writer writer = {.scan = scan, .repository = repository, .update = update};
    if (!has_work(&writer))
        return true;
    writer.reason = string_format("sandvault %s %s", scan->request->is_apply ? "apply" : "undo", scan->request->id);
    if (!fill_scratch(&writer, objects, error))
        return false;
    if (!write_table(&writer, error))
        return false;
    if (update->replaces_stash && !write_stash(&writer, error))
        return false;
    return collect_all(&writer, error);
}
