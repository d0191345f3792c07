// Building the safe version of a repository, as a list of changes to the one that the person had.
#include "cli/snapshot/strict_parts.h"
#include "lib/base/path.h"

enum { NEW_FOLDER_MODE = 0755 };

// Modes follow that of the person's folder, which shows whether they share the repository. The session has no say.
static mode_t folder_mode(const StrictRepository *repository) {
    if (repository->folder.before.kind)
        return repository->folder.before.mode | S_IRWXU;
    return (repository->folder.after.mode & NEW_FOLDER_MODE) | S_IRWXU;
}

// A later change to a path replaces an earlier one.
static void set_change(StrictRepository *repository, const char *path, const Entry *entry) {
    const json_t *place = json_object_get(repository->placed, path);
    if (json_is_integer(place)) {
        repository->changes.items[json_integer_value(place)].after = *entry;
        return;
    }
    json_object_set_new_nocheck(repository->placed, path, json_integer((json_int_t)repository->changes.count));
    changes_add(&repository->changes, path, NULL, entry);
}

static bool put_parents(StrictRepository *repository, const char *path, Error *error) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return true;
    AUTO_FREE char *parent = string_format("%.*s", (int)(slash - path), path);
    return strict_put_folder(repository, parent, error);
}

bool strict_put_folder(StrictRepository *repository, const char *path, Error *error) {
    const json_t *place = json_object_get(repository->placed, path);
    if (json_is_null(place))
        return true;
    Entry entry;
    if (place)
        entry = repository->changes.items[json_integer_value(place)].after;
    else if (!git_copy_find(repository->store, &repository->folder.before, path, &entry, error))
        return false;
    if (entry_is_folder(&entry) && !entry.omitted) {
        if (!place)
            json_object_set_new_nocheck(repository->placed, path, json_null());
        return true;
    }
    if (entry.kind)
        return error_set(error, "your %s is not a plain folder", path);
    // Opaque, since one that has been deleted must not come back with its files.
    Entry folder = {.kind = ENTRY_FOLDER, .mode = (uint16_t)folder_mode(repository), .flags = ENTRY_OPAQUE};
    return strict_put(repository, path, &folder, error);
}

bool strict_put(StrictRepository *repository, const char *path, const Entry *entry, Error *error) {
    if (!put_parents(repository, path, error))
        return false;
    set_change(repository, path, entry);
    return true;
}

// A file that replaces one of the person's keeps its mode: theirs may be private because it holds a token.
static bool put_contents(StrictRepository *repository, const char *path, Entry *file, Error *error) {
    Entry old = {0};
    bool is_one_of_many = path_below(path, "objects") || path_below(path, "lfs") || path_below(path, "refs");
    if (!is_one_of_many && !git_copy_find(repository->store, &repository->folder.before, path, &old, error))
        return false;
    if (old.kind == ENTRY_LINK)
        return error_set(error, "your %s is a link", path);
    file->mode = folder_mode(repository) & (path_below(path, "objects") ? 0444 : 0666);
    if (old.kind == ENTRY_FILE)
        file->mode = old.mode;
    return strict_put(repository, path, file, error);
}

bool strict_put_bytes(StrictRepository *repository, const char *path, const void *bytes, size_t size, Error *error) {
    Entry file = {.kind = ENTRY_FILE, .size = size, .links = 1};
    if (!objects_put(repository->store, NULL, bytes, size, &file.hash, error))
        return false;
    return put_contents(repository, path, &file, error);
}

bool strict_put_text(StrictRepository *repository, const char *path, const char *text, Error *error) {
    return strict_put_bytes(repository, path, text, strlen(text), error);
}

bool strict_put_file(StrictRepository *repository, const char *path, const GitScratch *scratch, const char *source,
                     Error *error) {
    Entry file;
    if (!git_copy_out(repository->store, scratch, source, 0, &file, error))
        return false;
    return put_contents(repository, path, &file, error);
}

// A deletion makes no folder, and one of a path that is missing changes nothing.
void strict_delete(StrictRepository *repository, const char *path) {
    set_change(repository, path, &(Entry){0});
}

bool strict_put_tree(StrictRepository *repository, const char *path, const Entry *before, const Entry *after,
                     Error *error) {
    Versions tree = {*before, *after};
    if (!versions_may_differ(&tree))
        return true;
    if (!after->kind) {
        strict_delete(repository, path);
        return true;
    }
    if (!strict_put(repository, path, after, error))
        return false;
    AUTO(children_free) Children children = {0};
    if (!children_load(repository->store, &tree, &children, error))
        return false;
    for (size_t i = 0; i < children.names.count; i++) {
        Versions child = children_find(&children, children.names.items[i]);
        AUTO_FREE char *below = path_join(path, children.names.items[i]);
        if (!strict_put_tree(repository, below, &child.before, &child.after, error))
            return false;
    }
    return true;
}

bool strict_finish(StrictRepository *repository, Entry *folder, Error *error) {
    Entry top = repository->folder.before;
    if (!top.kind)
        top = (Entry){.kind = ENTRY_FOLDER,
                      .mode = (uint16_t)folder_mode(repository),
                      .flags = repository->folder.after.flags & ENTRY_REBUILDABLE};
    Snapshot base, patched;
    if (!snapshot_from_top(repository->store, &top, &base, error))
        return false;
    if (!changes_patch(repository->store, &base, &repository->changes, &patched, error))
        return false;
    return snapshot_find(repository->store, &patched, ".", folder, error);
}
