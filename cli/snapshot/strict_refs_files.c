// Writing the refs that come back, where git keeps them in files. A ref that the session changed becomes a loose one,
// however the session had packed it, and the person's other refs stay where they are.
#include "cli/git/refs.h"
#include "cli/snapshot/strict_parts.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { MAX_EXTENDED_LOGS = 256 };

static void delete_file(StrictRepository *repository, const Checkout *checkout, const char *folder, const char *name) {
    AUTO_FREE char *inner = path_join(folder, name);
    AUTO_FREE char *path = path_join(checkout->path, inner);
    strict_delete(repository, path);
}

// Rewrites the person's own packed-refs without the refs that are gone, if it has any.
static bool unpack_deleted(StrictRepository *repository, const Checkout *checkout, Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!git_copy_read(repository->store, &checkout->folder.before, "packed-refs", GIT_REFS_MAX_BYTES, &text, error))
        return false;
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(&text), '\n');
    AUTO_BUFFER Buffer kept = {0};
    bool is_deleted = false;
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        // A line that starts with ^ belongs to the one before.
        if (line[0] != '^')
            is_deleted = line[0] != '#' && !git_refs_get(checkout->refs, strchr(line, ' ') + 1);
        if (!is_deleted)
            text_append(&kept, "%s\n", line);
    }
    if (kept.length == text.length)
        return true;
    AUTO_FREE char *path = path_join(checkout->path, "packed-refs");
    return strict_put_text(repository, path, buffer_text(&kept), error);
}

static bool write_deletions(StrictRepository *repository, const Checkout *checkout, Error *error) {
    bool has_deleted = false;
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(checkout->old_refs, name, entry) {
        if (git_refs_get(checkout->refs, name))
            continue;
        has_deleted = true;
        // Only packed-refs could have held a name that is not a path.
        if (!git_ref_name_is_valid(name))
            continue;
        delete_file(repository, checkout, ".", name);
        delete_file(repository, checkout, "logs", name);
    }
    return !has_deleted || unpack_deleted(repository, checkout, error);
}

// The commit that a value stands for among the repository's refs, or NULL.
static const char *resolve(const json_t *refs, const char *value) {
    if (git_ref_target(value))
        value = git_refs_get(refs, git_ref_target(value));
    return git_ref_is_id(value) ? value : NULL;
}

// The session's logs do not come back. One line of ours takes their place, so that main@{1} is where the person was.
static bool extend_log(StrictRepository *repository, const Checkout *checkout, const char *name, size_t *count,
                       Error *error) {
    if (strcmp(name, "HEAD") != 0 && (!path_below(name, "refs/heads") || *count >= MAX_EXTENDED_LOGS))
        return true;
    const char *old_id = resolve(repository->checkouts[0].old_refs, git_refs_get(checkout->old_refs, name));
    const char *id = resolve(repository->checkouts[0].refs, git_refs_get(checkout->refs, name));
    if (!id || !git_ref_differs(old_id, id))
        return true;
    ++*count;
    AUTO_FREE char *inner = path_join("logs", name);
    Entry file;
    if (!git_copy_find(repository->store, &checkout->folder.before, inner, &file, error))
        return false;
    // Git starts a log when it next moves the ref.
    if (file.kind != ENTRY_FILE || file.omitted || file.size > GIT_REFS_MAX_BYTES)
        return true;
    AUTO_BUFFER Buffer log = {0};
    if (!objects_get(repository->store, &file.hash, GIT_REFS_MAX_BYTES, &log, error))
        return false;
    AUTO_JSON *entry = strict_log_entry(repository, id);
    git_log_append_line(&log, old_id, entry);
    AUTO_FREE char *path = path_join(checkout->path, inner);
    return strict_put_bytes(repository, path, log.data, log.length, error);
}

static bool write_stash_log(StrictRepository *repository, Error *error) {
    AUTO_BUFFER Buffer log = {0};
    const char *old_id = NULL;
    for (size_t i = 0; i < json_array_size(repository->stash); i++) {
        const json_t *entry = json_array_get(repository->stash, i);
        git_log_append_line(&log, old_id, entry);
        old_id = json_text_at(entry, "id");
    }
    return strict_put_bytes(repository, "logs/" STASH_REF, log.data, log.length, error);
}

// A fresh clone may have thousands of tags.
static bool is_to_pack(const StrictRepository *repository, const char *name, const char *value) {
    return !repository->folder.before.kind && git_ref_is_id(value) && path_below(name, "refs/tags");
}

bool strict_write_ref_files(StrictRepository *repository, const Checkout *checkout, Error *error) {
    if (!write_deletions(repository, checkout, error))
        return false;
    AUTO_BUFFER Buffer packed = {0};
    size_t logs = 0;
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(checkout->refs, name, entry) {
        const char *value = json_string_value(entry);
        if (!extend_log(repository, checkout, name, &logs, error))
            return false;
        if (!git_ref_differs(value, git_refs_get(checkout->old_refs, name)))
            continue;
        if (is_to_pack(repository, name, value)) {
            text_append(&packed, "%s %s\n", value, name);
            continue;
        }
        AUTO_FREE char *path = path_join(checkout->path, name);
        AUTO_FREE char *line = string_format("%s\n", value);
        if (!strict_put_text(repository, path, line, error))
            return false;
    }
    if (packed.length && !strict_put_text(repository, "packed-refs", packed.data, error))
        return false;
    if (checkout != repository->checkouts || !repository->stash)
        return true;
    return write_stash_log(repository, error);
}
