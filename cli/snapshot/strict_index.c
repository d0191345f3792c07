// The index that comes back: the session's list of staged files, and nothing else that its file said. What stat said
// of a file could hide an edit from `git status`, so only the person's own records of that are kept.
#include <stdlib.h>
#include <strings.h>

#include "cli/git/entries.h"
#include "cli/snapshot/strict_parts.h"
#include "lib/base/path.h"

#define REBUILD_HINT "`git reset` makes the index agree with HEAD"

static const int64_t nanoseconds_in_second = 1000000000;

// Windows ignores spaces and dots at the end of a name, and knows .git by a short name too.
static bool is_dot_git_anywhere(const char *name, size_t length) {
    size_t stem = strcspn(name, "/\\:");
    while (stem > 0 && (name[stem - 1] == ' ' || name[stem - 1] == '.'))
        stem--;
    bool is_short_name = stem == strlen("git~1") && strncasecmp(name, "git~1", stem) == 0;
    return is_short_name || git_name_is_dot_git(name, stem) || git_name_is_dot_git(name, length);
}

bool strict_is_sound_entry(const GitIndexEntry *entry) {
    bool is_file = entry->mode == GIT_MODE_FILE || entry->mode == GIT_MODE_PROGRAM;
    if (!is_file && entry->mode != GIT_MODE_LINK && entry->mode != GIT_MODE_GITLINK)
        return false;
    if (!entry->id[strspn(entry->id, "0")])
        return false;
    if (entry->mode == GIT_MODE_LINK && strcasecmp(path_name(entry->path), ".gitmodules") == 0)
        return false;
    for (const char *name = entry->path;; name++) {
        size_t length = strcspn(name, "/");
        // An empty name, "." or "..".
        if (length <= 2 && strncmp(name, "..", length) == 0)
            return false;
        if (is_dot_git_anywhere(name, length))
            return false;
        name += length;
        if (!*name)
            return true;
    }
}

// Git reads the entries from the file `index`, and writes them there in full, with a checksum.
static bool rewrite_with_git(const GitScratch *scratch, const GitIndex *index, Error *error) {
    AUTO_BUFFER Buffer bytes = {0};
    git_index_format(index, git_format_id_bytes(&scratch->format), &bytes);
    if (!git_scratch_write(scratch, "index", bytes.data, bytes.length, error))
        return false;
    return git_scratch_run(scratch, &(GitCommand){.words = GIT_WORDS("update-index", "--force-write-index")}, error);
}

// A sparse index has one entry for a whole folder. Git lists the files in it, so that each can be judged.
static bool expand(StrictRepository *repository, GitIndex *index, Error *error) {
    if (!index->is_sparse)
        return true;
    if (!strict_open_quarantine(repository, error))
        return false;
    if (!rewrite_with_git(&repository->quarantine, index, error))
        return false;
    git_index_free(index);
    return git_index_read(repository->quarantine.folder, git_format_id_bytes(&repository->format), index, error);
}

static int compare_entries(const void *first, const void *second) {
    return git_index_compare(first, second);
}

static const GitIndexEntry *find_entry(const GitIndex *index, const char *path, uint8_t stage) {
    GitIndexEntry key = {.path = (char *)path, .stage = stage};
    return index->count ? bsearch(&key, index->entries, index->count, sizeof key, compare_entries) : NULL;
}

// The person's entry for the same contents at the same path, or NULL.
static const GitIndexEntry *find_unchanged(const Checkout *checkout, const GitIndexEntry *entry) {
    const GitIndexEntry *old = find_entry(&checkout->old_index, entry->path, entry->stage);
    return old && old->mode == entry->mode && strcmp(old->id, entry->id) == 0 ? old : NULL;
}

// A gitlink names a commit of another repository.
static bool needs_blob(const Checkout *checkout, const GitIndexEntry *entry) {
    return entry->mode != GIT_MODE_GITLINK && !find_unchanged(checkout, entry);
}

bool strict_plan_index(StrictRepository *repository, Checkout *checkout, Error *error) {
    ObjectStore *store = repository->store;
    Versions file;
    if (!versions_find(store, &checkout->folder, "index", &file, error))
        return false;
    if (!versions_may_differ(&file))
        return true;
    Error failure = {0};
    if (!git_copy_read_index(store, &checkout->folder.after, &repository->format, &checkout->new_index, &failure)) {
        AUTO_FREE char *path = path_join(checkout->path, "index");
        strict_leave(repository, path, "%s; " REBUILD_HINT, failure.message);
        return true;
    }
    // The session may have replaced an index that was damaged.
    if (!git_copy_read_index(store, &checkout->folder.before, &repository->format, &checkout->old_index, &failure))
        git_index_free(&checkout->old_index);
    else if (git_index_same(&checkout->old_index, &checkout->new_index))
        return true;
    checkout->has_new_index = true;
    if (!expand(repository, &checkout->old_index, error))
        return false;
    if (!expand(repository, &checkout->new_index, error))
        return false;
    for (size_t i = 0; i < checkout->new_index.count; i++)
        if (needs_blob(checkout, &checkout->new_index.entries[i]))
            strict_want(repository, checkout->new_index.entries[i].id);
    return true;
}

// Whether the path is also staged as merged, or a folder above it as a file.
static bool collides(const GitIndex *index, const GitIndexEntry *entry) {
    if (entry->stage)
        return find_entry(index, entry->path, 0) != NULL;
    AUTO_FREE char *above = string_copy(entry->path);
    for (char *slash = NULL; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (find_entry(index, above, 0))
            return true;
    }
    return false;
}

static bool may_come_back(const StrictRepository *repository, const Checkout *checkout, const GitIndexEntry *entry) {
    if (!strict_is_sound_entry(entry) || collides(&checkout->new_index, entry))
        return false;
    if (!needs_blob(checkout, entry))
        return true;
    ObjectKind kind = strict_object_kind(repository, entry->id);
    return kind == OBJECT_BLOB || (kind == OBJECT_MISSING && repository->format.is_partial);
}

// In a sparse checkout git sets skip-worktree by itself, and ignores it for a file that is there. So it hides no edit.
static bool is_sparse_checkout(const StrictRepository *repository, const Checkout *checkout) {
    static const char *const files[] = {"config", "config.worktree"};
    const Entry *folders[] = {&repository->folder.before, &checkout->folder.before};
    bool is_sparse = false;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO_GIT_CONFIG GitConfig config = {0};
        if (!git_copy_read_config(repository->store, folders[i], files[i], &config, &(Error){0}))
            return false;
        const char *value = git_config_get(&config, "core.sparsecheckout");
        if (value)
            is_sparse = strcmp(value, "true") == 0;
    }
    return is_sparse;
}

// Git distrusts what stat said of a file that was written in the same second as the index, since a later edit in that
// second would not show. The new index is younger, so those records must go.
static void keep_status(const Checkout *checkout, int64_t index_written, GitIndexEntry *entry) {
    const GitIndexEntry *old = find_unchanged(checkout, entry);
    if (old && git_index_modified(old) < index_written / nanoseconds_in_second)
        memcpy(entry->status, old->status, sizeof entry->status);
    else
        memset(entry->status, 0, sizeof entry->status);
}

// The bits that make git overlook a file stay only where the person had set them. Returns whether one was cleared.
static bool clear_new_bits(const Checkout *checkout, bool is_sparse, GitIndexEntry *entry) {
    const GitIndexEntry *old = find_entry(&checkout->old_index, entry->path, entry->stage);
    bool assumes = entry->assume_unchanged && old && old->assume_unchanged;
    bool skips = entry->skip_worktree && (is_sparse || (old && old->skip_worktree));
    bool clears = assumes != entry->assume_unchanged || skips != entry->skip_worktree;
    entry->assume_unchanged = assumes;
    entry->skip_worktree = skips;
    return clears;
}

// `index` borrows its paths from the checkout's.
static void choose_entries(StrictRepository *repository, const Checkout *checkout, const char *path,
                           int64_t index_written, GitIndex *index) {
    bool is_sparse = is_sparse_checkout(repository, checkout);
    const char *dropped = NULL, *hidden = NULL;
    for (size_t i = 0; i < checkout->new_index.count; i++) {
        GitIndexEntry entry = checkout->new_index.entries[i];
        if (!may_come_back(repository, checkout, &entry)) {
            dropped = entry.path;
            continue;
        }
        keep_status(checkout, index_written, &entry);
        if (clear_new_bits(checkout, is_sparse, &entry))
            hidden = entry.path;
        index->entries[index->count++] = entry;
    }
    if (dropped)
        strict_leave(repository, path, "entries with a bad path or no contents, such as %s", dropped);
    if (hidden)
        strict_leave(repository, path, "marks that hide files from `git status`, such as %s", hidden);
}

bool strict_write_index(StrictRepository *repository, Checkout *checkout, Error *error) {
    if (!checkout->has_new_index)
        return true;
    Entry old_file;
    if (!git_copy_find(repository->store, &checkout->folder.before, "index", &old_file, error))
        return false;
    AUTO_FREE char *path = path_join(checkout->path, "index");
    AUTO_FREE GitIndexEntry *entries = memory_allocate(checkout->new_index.count + 1, sizeof *entries);
    GitIndex index = {.entries = entries};
    choose_entries(repository, checkout, path, old_file.modified, &index);
    if (index.count && git_index_same(&index, &checkout->old_index))
        return true;
    if (!strict_open_clean(repository, error))
        return false;
    if (!rewrite_with_git(&repository->clean, &index, error))
        return false;
    return strict_put_file(repository, path, &repository->clean, "index", error);
}
