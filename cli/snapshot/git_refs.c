#include "cli/snapshot/git_refs.h"

#include "lib/base/path.h"
#include "lib/base/text.h"

enum { MAX_LOOSE_BYTES = 4096 };

// A loose ref overrides a packed one. A link, or anything else that is not a plain file or folder, has the value "".
static bool read_loose(ObjectStore *store, const char *name, const Entry *entry, size_t id_bytes, json_t *refs,
                       Error *error) {
    if (!entry->kind || text_ends_with(name, ".lock"))
        return true;
    if (json_object_size(refs) >= GIT_REFS_MAX_COUNT)
        return error_set(error, "it has more than %d refs", GIT_REFS_MAX_COUNT);
    if (!entry_is_folder(entry) || entry->omitted) {
        AUTO_BUFFER Buffer text = {0};
        bool is_readable = entry->kind == ENTRY_FILE && !entry->omitted && entry->size <= MAX_LOOSE_BYTES;
        if (is_readable && !objects_get(store, &entry->hash, MAX_LOOSE_BYTES, &text, error))
            return false;
        AUTO_FREE char *value = git_ref_parse(&text, id_bytes);
        git_refs_set(refs, name, value);
        return true;
    }
    AUTO_LISTING Listing listing = {0};
    if (!listing_load(store, &entry->hash, &listing, error))
        return false;
    for (const Item *item = listing.items; item < listing.items + listing.count; item++) {
        AUTO_FREE char *below = path_join(name, item->name);
        if (!read_loose(store, below, &item->entry, id_bytes, refs, error))
            return false;
    }
    return true;
}

static bool read_files(ObjectStore *store, const Entry *folder, size_t id_bytes, json_t *refs, Error *error) {
    AUTO_LISTING Listing listing = {0};
    if (!listing_load(store, &folder->hash, &listing, error))
        return false;
    const Entry *packed = listing_find(&listing, "packed-refs");
    if (packed->kind && (packed->kind != ENTRY_FILE || packed->omitted))
        return error_set(error, "packed-refs is not a plain file");
    AUTO_BUFFER Buffer text = {0};
    if (!git_copy_read(store, folder, "packed-refs", GIT_REFS_MAX_BYTES, &text, error))
        return false;
    if (!git_refs_parse_packed(&text, id_bytes, refs))
        return error_set(error, "packed-refs is malformed");
    if (!read_loose(store, "HEAD", listing_find(&listing, "HEAD"), id_bytes, refs, error))
        return false;
    return read_loose(store, "refs", listing_find(&listing, "refs"), id_bytes, refs, error);
}

// Each line is "NAME ID TARGET", where only a symbolic ref has a target.
static void add_listed(const Buffer *output, json_t *refs) {
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(output), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_LIST StringList words = {0};
        list_split(&words, lines.items[i], ' ');
        if (words.count < 2)
            continue;
        AUTO_FREE char *symbolic = words.count > 2 ? string_format(GIT_SYMBOLIC "%s", words.items[2]) : NULL;
        git_refs_set(refs, words.items[0], symbolic ? symbolic : words.items[1]);
    }
}

static bool read_reftable(ObjectStore *store, const Entry *folder, const GitFormat *format, json_t *refs,
                          Error *error) {
    AUTO_GIT_SCRATCH GitScratch scratch = {0};
    if (!git_scratch_make(format, &scratch, error))
        return false;
    if (!git_copy_in_refs(store, folder, &scratch, error))
        return false;
    AUTO_BUFFER Buffer listed = {0};
    GitCommand list = {
        .words = GIT_WORDS("for-each-ref", "--include-root-refs", "--format=%(refname) %(objectname) %(symref)"),
        .output = &listed};
    if (!git_scratch_run(&scratch, &list, error))
        return error_wrap(error, "reftable needs git 2.45 or later");
    add_listed(&listed, refs);
    if (git_refs_get(refs, "HEAD"))
        return true;
    // HEAD is not listed if its branch is unborn, or is kept in another folder.
    AUTO_BUFFER Buffer head = {0};
    buffer_append_text(&head, GIT_SYMBOLIC);
    GitCommand ask = {.words = GIT_WORDS("symbolic-ref", "--quiet", "HEAD"), .output = &head, .status = &(int){0}};
    if (!git_scratch_run(&scratch, &ask, error))
        return false;
    AUTO_FREE char *value = git_ref_parse(&head, git_format_id_bytes(format));
    git_refs_set(refs, "HEAD", value);
    // Git passes over a table that it cannot read, and every ref would then seem to have been deleted.
    if (!value[0])
        return error_set(error, "its reftable is damaged");
    return true;
}

json_t *git_refs_read(ObjectStore *store, const Entry *folder, const GitFormat *format, Error *error) {
    AUTO_JSON *refs = json_object();
    if (!entry_is_folder(folder))
        return json_incref(refs);
    bool is_read = format->is_reftable ? read_reftable(store, folder, format, refs, error)
                                       : read_files(store, folder, git_format_id_bytes(format), refs, error);
    return is_read ? json_incref(refs) : NULL;
}
