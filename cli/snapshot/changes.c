#include "cli/snapshot/changes.h"

#include <limits.h>
#include <stdlib.h>

#include "lib/base/path.h"

void changes_add(ChangeList *changes, const char *path, const Entry *before, const Entry *after) {
    // The array doubles whenever the count is a power of two.
    if ((changes->count & (changes->count - 1)) == 0)
        changes->items = memory_resize(changes->items, 2 * changes->count + 1, sizeof *changes->items);
    Change *change = &changes->items[changes->count++];
    *change = (Change){.path = string_copy(path), .after = *after};
    if (before)
        change->before = *before;
}

bool changes_lie_below(const Entry *before, const Entry *after) {
    if (entry_is_folder(before) != entry_is_folder(after))
        return true;
    return entry_is_folder(before) && !before->omitted && !after->omitted && !hash_equal(&before->hash, &after->hash);
}

static Visit note_difference(void *changes, const char *path, size_t depth, const Entry *entries, Error *error) {
    if (!entry_same(&entries[0], &entries[1]))
        changes_add(changes, path, entries, entries + 1);
    return changes_lie_below(&entries[0], &entries[1]) ? VISIT_ENTER : VISIT_SKIP;
}

bool changes_between(ObjectStore *store, const Snapshot *before, const Snapshot *after, ChangeList *changes,
                     Error *error) {
    return snapshot_visit(store, (Snapshot[]){*before, *after}, 2, note_difference, changes, error);
}

const char *change_word(const Change *change) {
    if (!change->before.kind)
        return "added";
    return change->after.kind ? "modified" : "deleted";
}

void changes_free(ChangeList *changes) {
    for (size_t i = 0; i < changes->count; i++)
        free(changes->items[i].path);
    free(changes->items);
    *changes = (ChangeList){0};
}

// The end of a path sorts first, then a slash, then every other byte.
static int sort_rank(char character) {
    if (character == '\0')
        return 0;
    return character == '/' ? 1 : (unsigned char)character + 1;
}

// The top comes first, and what a folder holds comes straight after the folder.
static int compare_changes(const void *left, const void *right) {
    const char *first = ((const Change *)left)->path, *second = ((const Change *)right)->path;
    if (strcmp(first, ".") == 0)
        first = "";
    if (strcmp(second, ".") == 0)
        second = "";
    size_t at = 0;
    while (first[at] && first[at] == second[at])
        at++;
    return sort_rank(first[at]) - sort_rank(second[at]);
}

static bool is_plain_path(const char *path) {
    for (size_t depth = 1; depth <= TREE_MAX_DEPTH; depth++) {
        size_t length = strcspn(path, "/");
        // Lengths are in bytes, and macOS counts a name's 255 in characters.
        if (length > 4 * NAME_MAX)
            return false;
        // An empty name, "." or "..".
        if (length <= 2 && strncmp(path, "..", length) == 0)
            return false;
        if (!path[length])
            return true;
        path += length + 1;
    }
    return false;
}

static bool check_change(ObjectStore *store, const Change *change, const Change *previous, Error *error) {
    const Entry *entry = &change->after;
    bool is_in_project = strcmp(change->path, ".") == 0 ? entry_is_folder(entry) : is_plain_path(change->path);
    if (!is_in_project)
        return error_set(error, "'%s' is not a path in the project", change->path);
    if (previous && strcmp(previous->path, change->path) == 0)
        return error_set(error, "%s is changed twice", change->path);
    if (entry->kind > ENTRY_SPECIAL || entry->omitted >= OMITTED_COUNT || entry->mode > 07777)
        return error_set(error, "%s is of no known kind or mode", change->path);
    bool has_contents = !entry->omitted && (entry->kind == ENTRY_FILE || entry->kind == ENTRY_LINK);
    if (has_contents && !objects_has(store, &entry->hash))
        return error_set(error, "the contents of %s are missing", change->path);
    return true;
}

typedef struct {
    ObjectStore *store;
    const Change *next, *end; // the changes that are left, in order
} Patch;

static void replace_entry(Entry *entry, const Entry *after) {
    Entry old = *entry;
    bool merges = entry_is_folder(&old) && entry_is_folder(after) && !(after->flags & ENTRY_OPAQUE);
    *entry = *after;
    entry->flags = (after->flags | (merges ? old.flags : 0)) & ENTRY_REBUILDABLE;
    if (entry_is_folder(entry)) {
        entry->hash = merges ? old.hash : (Hash){0};
        entry->size = merges ? old.size : 0;
    } else {
        entry->mode = entry->kind == ENTRY_LINK ? 0777 : entry->mode & ~(S_ISUID | S_ISGID);
        if (entry->kind == ENTRY_SPECIAL)
            entry->omitted = OMITTED_SPECIAL;
    }
}

// The name in the folder `path` that the next change is to, or lies below. NULL if it lies elsewhere.
static char *next_name(const Patch *patch, const char *path) {
    if (patch->next == patch->end)
        return NULL;
    const char *below = strcmp(path, ".") == 0 ? patch->next->path : path_below(patch->next->path, path);
    return below ? string_format("%.*s", (int)strcspn(below, "/"), below) : NULL;
}

static void append_counted(Buffer *bytes, const char *name, const Entry *entry, Entry *folder) {
    listing_append(bytes, name, entry);
    folder->size += entry->omitted ? 0 : entry->size;
}

// Takes the changes at and below `path`. The old listing and the changes are both in order, so one pass joins them.
static bool patch_entry(Patch *patch, const char *path, Entry *entry, Error *error) {
    if (patch->next < patch->end && strcmp(patch->next->path, path) == 0) {
        replace_entry(entry, &patch->next->after);
        patch->next++;
    }
    AUTO_FREE char *name = next_name(patch, path);
    if (!name)
        return true;
    AUTO_LISTING Listing old = {0};
    if (entry_is_folder(entry) && !listing_load(patch->store, &entry->hash, &old, error))
        return false;
    AUTO_BUFFER Buffer bytes = {0};
    Entry folder = *entry;
    folder.size = 0;
    for (size_t at = 0; name || at < old.count;) {
        const Item *item = at < old.count ? &old.items[at] : NULL;
        // An item that comes before the next change is kept as it is.
        if (item && (!name || strcmp(item->name, name) < 0)) {
            append_counted(&bytes, item->name, &item->entry, &folder);
            at++;
            continue;
        }
        Entry child = {0};
        if (item && strcmp(item->name, name) == 0) {
            child = item->entry;
            at++;
        }
        AUTO_FREE char *below = path_join(path, name);
        if (!patch_entry(patch, below, &child, error))
            return false;
        append_counted(&bytes, name, &child, &folder);
        free(name);
        name = next_name(patch, path);
    }
    if (!entry_is_folder(entry)) {
        if (bytes.length > 0)
            return error_set(error, "%s holds files, but is not a folder", path);
        return true;
    }
    *entry = folder;
    return objects_put(patch->store, NULL, bytes.data, bytes.length, &entry->hash, error);
}

bool changes_patch(ObjectStore *store, const Snapshot *base, ChangeList *changes, Snapshot *result, Error *error) {
    *result = *base;
    if (changes->count == 0)
        return true;
    qsort(changes->items, changes->count, sizeof *changes->items, compare_changes);
    for (size_t i = 0; i < changes->count; i++)
        if (!check_change(store, &changes->items[i], i ? &changes->items[i - 1] : NULL, error))
            return false;
    Entry top;
    if (!snapshot_find(store, base, ".", &top, error))
        return false;
    Patch patch = {.store = store, .next = changes->items, .end = changes->items + changes->count};
    if (!patch_entry(&patch, ".", &top, error))
        return false;
    return snapshot_from_top(store, &top, result, error);
}
