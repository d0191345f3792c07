// Writing the refs that come back, where git keeps them in a reftable. Git makes the changes to a scratch copy of the
// person's tables.
#include "cli/git/refs.h"
#include "cli/snapshot/strict_parts.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define TABLE_LIST "reftable/tables.list"

typedef struct {
    StrictRepository *repository;
    const Checkout *checkout;
    GitScratch scratch;
    const char *message; // for the logs
    bool has_stash;      // a new list of stashes is to be written
} Writer;

static void writer_free(Writer *writer) {
    git_scratch_free(&writer->scratch);
}

static bool is_to_write(const Writer *writer, const char *name) {
    if (writer->has_stash && strcmp(name, STASH_REF) == 0)
        return false;
    return git_ref_differs(git_refs_get(writer->checkout->old_refs, name), git_refs_get(writer->checkout->refs, name));
}

static bool run_transaction(const Writer *writer, const Buffer *lines, Error *error) {
    if (lines->length == 0)
        return true;
    GitCommand command = {.words = GIT_WORDS("update-ref", "-m", writer->message, "--no-deref", "--stdin"),
                          .input = lines};
    return git_scratch_run(&writer->scratch, &command, error);
}

// Git refuses one transaction that deletes `a` and makes `a/b`, and one that moves both HEAD and its branch.
static bool write_plain_refs(const Writer *writer, Error *error) {
    AUTO_BUFFER Buffer head = {0};
    AUTO_BUFFER Buffer deletions = {0};
    AUTO_BUFFER Buffer updates = {0};
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(writer->checkout->old_refs, name, entry) {
        if (!git_refs_get(writer->checkout->refs, name))
            text_append(&deletions, "delete %s\n", name);
    }
    json_object_foreach(writer->checkout->refs, name, entry) {
        const char *value = json_string_value(entry);
        if (is_to_write(writer, name) && git_ref_is_id(value))
            text_append(strcmp(name, "HEAD") == 0 ? &head : &updates, "update %s %s\n", name, value);
    }
    if (!run_transaction(writer, &head, error))
        return false;
    if (!run_transaction(writer, &deletions, error))
        return false;
    return run_transaction(writer, &updates, error);
}

static bool write_symbolic_refs(const Writer *writer, Error *error) {
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(writer->checkout->refs, name, entry) {
        const char *target = git_ref_target(json_string_value(entry));
        if (!target || !is_to_write(writer, name))
            continue;
        GitCommand point = {.words = GIT_WORDS("symbolic-ref", "-m", writer->message, name, target)};
        if (!git_scratch_run(&writer->scratch, &point, error))
            return false;
    }
    return true;
}

// The stashes are the log of one ref, so that is written again from its oldest entry.
static bool write_stash(Writer *writer, Error *error) {
    if (!git_scratch_run(&writer->scratch, &(GitCommand){.words = GIT_WORDS("update-ref", "-d", STASH_REF)}, error))
        return false;
    for (size_t i = 0; i < json_array_size(writer->repository->stash); i++) {
        const json_t *entry = json_array_get(writer->repository->stash, i);
        const char *message = json_text_at(entry, "message");
        writer->scratch.time = (time_t)json_integer_at(entry, "time");
        GitCommand store = {.words = GIT_WORDS("update-ref", "--create-reflog", "-m", message[0] ? message : "stash",
                                               STASH_REF, json_text_at(entry, "id"))};
        if (!git_scratch_run(&writer->scratch, &store, error))
            return false;
    }
    return true;
}

// Git ends the name of a new table with random digits. They are replaced by some of its hash, so that the result is
// the same each time. Returns the new name, or NULL.
static char *put_table(const Writer *writer, const char *name, Error *error) {
    AUTO_FREE char *source = path_join("reftable", name);
    Entry table;
    if (!git_copy_out(writer->repository->store, &writer->scratch, source, 0, &table, error))
        return NULL;
    const char *dash = strrchr(name, '-');
    AUTO_FREE char *new_name = string_format("%.*s-%.8s.ref", dash ? (int)(dash - name) : 0, name,
                                             hash_to_text(&table.hash, (char[HASH_TEXT_BYTES]){0}));
    AUTO_FREE char *inner = path_join("reftable", new_name);
    AUTO_FREE char *path = path_join(writer->checkout->path, inner);
    return strict_put_file(writer->repository, path, &writer->scratch, source, error) ? TAKE(new_name) : NULL;
}

// A table that git has merged into another is no longer listed. It stays until `git gc`, as a reader may have it open.
static bool put_tables(const Writer *writer, Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(writer->scratch.folder, TABLE_LIST, GIT_REFS_MAX_BYTES, &text, error))
        return false;
    AUTO_LIST StringList names = {0};
    list_split(&names, buffer_text(&text), '\n');
    AUTO_BUFFER Buffer list = {0};
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join("reftable", names.items[i]);
        Entry old;
        if (!git_copy_find(writer->repository->store, &writer->checkout->folder.before, inner, &old, error))
            return false;
        AUTO_FREE char *name = old.kind ? string_copy(names.items[i]) : put_table(writer, names.items[i], error);
        if (!name)
            return false;
        text_append(&list, "%s\n", name);
    }
    AUTO_FREE char *path = path_join(writer->checkout->path, TABLE_LIST);
    return strict_put_text(writer->repository, path, buffer_text(&list), error);
}

// These two files make an older git recognise the repository, and refuse to work in it.
static bool put_stubs(StrictRepository *repository, const Checkout *checkout, Error *error) {
    AUTO_FREE char *head = path_join(checkout->path, "HEAD");
    if (!strict_put_text(repository, head, GIT_SYMBOLIC "refs/heads/.invalid\n", error))
        return false;
    AUTO_FREE char *heads = path_join(checkout->path, "refs/heads");
    return strict_put_text(repository, heads, "this repository uses the reftable format\n", error);
}

static bool fill_scratch(Writer *writer, Error *error) {
    StrictRepository *repository = writer->repository;
    if (!strict_open_clean(repository, error))
        return false;
    if (!git_scratch_make(&repository->format, &writer->scratch, error))
        return false;
    writer->scratch.time = repository->request->session->started;
    AUTO_FREE char *objects = path_join(repository->clean.path, "objects");
    if (!git_scratch_borrow(&writer->scratch, objects, error))
        return false;
    return git_copy_in_refs(repository->store, &writer->checkout->folder.before, &writer->scratch, error);
}

bool strict_write_reftable(StrictRepository *repository, const Checkout *checkout, Error *error) {
    AUTO_JSON *entry = strict_log_entry(repository, "");
    AUTO(writer_free)
    Writer writer = {.repository = repository,
                     .checkout = checkout,
                     .message = json_text_at(entry, "message"),
                     .has_stash = repository->stash && checkout == repository->checkouts};
    if (!writer.has_stash && json_equal(checkout->old_refs, checkout->refs))
        return true;
    if (!fill_scratch(&writer, error))
        return false;
    if (!write_plain_refs(&writer, error))
        return false;
    if (!write_symbolic_refs(&writer, error))
        return false;
    if (writer.has_stash && !write_stash(&writer, error))
        return false;
    if (!checkout->folder.before.kind && !put_stubs(repository, checkout, error))
        return false;
    return put_tables(&writer, error);
}
