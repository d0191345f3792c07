#include "cli/snapshot/listing.h"

#include <stdlib.h>
#include <unistd.h>

#include "cli/fs/native.h"
#include "lib/base/path.h"

_Static_assert(sizeof(Entry) == 72, "the format of listings, which the catalog's version covers");

bool entry_same_status(const Entry *first, const Entry *second) {
    return first->kind == second->kind && first->inode == second->inode && first->modified == second->modified &&
           first->changed == second->changed && (first->size == second->size || entry_is_folder(first));
}

bool entry_same(const Entry *first, const Entry *second) {
    if (first->kind != second->kind || first->mode != second->mode)
        return false;
    if (first->kind == ENTRY_ABSENT || first->kind == ENTRY_SPECIAL || entry_is_folder(first))
        return true;
    if (!first->omitted && !second->omitted)
        return hash_equal(&first->hash, &second->hash);
    // A package manager that links the same file into another project moves its time of change.
    Entry relinked = *second;
    relinked.changed = first->links == second->links ? second->changed : first->changed;
    return entry_same_status(first, &relinked);
}

bool entry_is_folder(const Entry *entry) {
    return entry->kind == ENTRY_FOLDER;
}

static EntryKind kind_of(mode_t mode) {
    if (S_ISREG(mode))
        return ENTRY_FILE;
    if (S_ISDIR(mode))
        return ENTRY_FOLDER;
    return S_ISLNK(mode) ? ENTRY_LINK : ENTRY_SPECIAL;
}

Entry entry_from_status(const struct stat *status) {
    mode_t mode = status->st_mode;
    EntryKind kind = kind_of(mode);
    // A restored file is the caller's. With the bit of another owner or group, it would run as someone it never did.
    if (kind == ENTRY_FILE && mode & S_ISUID && status->st_uid != geteuid())
        mode &= ~(mode_t)S_ISUID;
    if (kind == ENTRY_FILE && mode & S_ISGID && status->st_gid != getegid())
        mode &= ~(mode_t)S_ISGID;
    return (Entry){.size = kind == ENTRY_FILE || kind == ENTRY_LINK ? (uint64_t)status->st_size : 0,
                   .modified = native_modified(status),
                   .changed = native_changed(status),
                   .inode = status->st_ino,
                   .links = status->st_nlink > UINT16_MAX ? UINT16_MAX : (uint16_t)status->st_nlink,
                   .mode = kind == ENTRY_LINK ? 0777 : mode & 07777,
                   .kind = kind,
                   .omitted = kind == ENTRY_SPECIAL ? OMITTED_SPECIAL : OMITTED_NOT};
}

const char *omission_describe(Omission omission) {
    static const char *const words[OMITTED_COUNT] = {
        [OMITTED_NOT] = "kept",
        [OMITTED_REBUILDABLE] = "rebuildable",
        [OMITTED_LARGE] = "too large",
        [OMITTED_UNREADABLE] = "unreadable",
        [OMITTED_DEEP] = "nested too deep",
        [OMITTED_SPECIAL] = "a pipe, socket or device",
    };
    return words[omission];
}

static bool is_well_formed(const Item *item, const Item *previous, bool is_top) {
    const Entry *entry = &item->entry;
    if (entry->kind == ENTRY_ABSENT || entry->kind > ENTRY_SPECIAL)
        return false;
    if (entry->omitted >= OMITTED_COUNT || entry->mode > 07777)
        return false;
    // A name must not lead out of its folder.
    if (!item->name[0] || strchr(item->name, '/') || strcmp(item->name, "..") == 0)
        return false;
    // The top listing holds "." alone, and no other holds it.
    if (is_top != (strcmp(item->name, ".") == 0))
        return false;
    return !previous || strcmp(previous->name, item->name) < 0;
}

static bool load(ObjectStore *store, const Hash *hash, bool is_top, Listing *listing, Error *error) {
    if (!objects_get(store, hash, LISTING_MAX_BYTES, &listing->bytes, error))
        return false;
    size_t length = listing->bytes.length;
    listing->items = memory_resize(NULL, length / sizeof(Entry) + 1, sizeof(Item));
    size_t at = 0;
    for (; at + sizeof(Entry) < length; listing->count++) {
        Item *item = &listing->items[listing->count];
        memcpy(&item->entry, listing->bytes.data + at, sizeof(Entry));
        item->name = listing->bytes.data + at + sizeof(Entry);
        if (!is_well_formed(item, listing->count ? item - 1 : NULL, is_top))
            break;
        at += sizeof(Entry) + strlen(item->name) + 1;
    }
    if (at == length)
        return true;
    error_set(error, "a folder's listing in %s is malformed", store->path);
    error->code = OBJECT_DAMAGED;
    return false;
}

bool listing_load(ObjectStore *store, const Hash *hash, Listing *listing, Error *error) {
    return load(store, hash, false, listing, error);
}

static int compare_name(const void *name, const void *item) {
    return strcmp(name, ((const Item *)item)->name);
}

const Entry *listing_find(const Listing *listing, const char *name) {
    static const Entry absent;
    if (listing->count == 0)
        return &absent;
    const Item *item = bsearch(name, listing->items, listing->count, sizeof *item, compare_name);
    return item ? &item->entry : &absent;
}

void listing_append(Buffer *bytes, const char *name, const Entry *entry) {
    if (entry->kind == ENTRY_ABSENT)
        return;
    buffer_append(bytes, entry, sizeof *entry);
    buffer_append(bytes, name, strlen(name) + 1);
}

void listing_free(Listing *listing) {
    free(listing->items);
    free(listing->bytes.data);
    *listing = (Listing){0};
}

bool snapshot_from_top(ObjectStore *store, const Entry *top, Snapshot *snapshot, Error *error) {
    AUTO_BUFFER Buffer bytes = {0};
    listing_append(&bytes, ".", top);
    return objects_put(store, NULL, bytes.data, bytes.length, snapshot, error);
}

bool snapshot_find(ObjectStore *store, const Snapshot *snapshot, const char *path, Entry *entry, Error *error) {
    AUTO_LIST StringList names = {0};
    list_add(&names, ".");
    if (strcmp(path, ".") != 0)
        list_split(&names, path, '/');
    *entry = (Entry){.hash = *snapshot, .kind = ENTRY_FOLDER};
    for (size_t i = 0; i < names.count; i++) {
        AUTO_LISTING Listing listing = {0};
        if (entry_is_folder(entry) && !load(store, &entry->hash, i == 0, &listing, error))
            return false;
        *entry = *listing_find(&listing, names.items[i]);
    }
    return true;
}

typedef struct {
    ObjectStore *store;
    size_t count;
    EntryVisitor *visitor;
    void *context;
} Traversal;

typedef struct {
    Listing of[SNAPSHOT_MAX_VISITED]; // one folder, as each snapshot has it
    size_t at[SNAPSHOT_MAX_VISITED];  // the next item of each
} Listings;

static void listings_free(Listings *listings) {
    for (size_t i = 0; i < SNAPSHOT_MAX_VISITED; i++)
        listing_free(&listings->of[i]);
}

// Takes the first name that any listing has left, and each one's entry for it.
static const char *take_next(Listings *listings, Entry entries[SNAPSHOT_MAX_VISITED]) {
    const Item *heads[SNAPSHOT_MAX_VISITED], *first = NULL;
    for (size_t i = 0; i < SNAPSHOT_MAX_VISITED; i++) {
        heads[i] = listings->at[i] < listings->of[i].count ? &listings->of[i].items[listings->at[i]] : NULL;
        if (heads[i] && (!first || strcmp(heads[i]->name, first->name) < 0))
            first = heads[i];
    }
    if (!first)
        return NULL;
    for (size_t i = 0; i < SNAPSHOT_MAX_VISITED; i++) {
        entries[i] = (Entry){0};
        if (heads[i] && strcmp(heads[i]->name, first->name) == 0) {
            entries[i] = heads[i]->entry;
            listings->at[i]++;
        }
    }
    return first->name;
}

static bool visit(const Traversal *traversal, const char *path, size_t depth, const Entry *entries, Error *error) {
    Visit next = traversal->visitor(traversal->context, path, depth, entries, error);
    if (next != VISIT_ENTER)
        return next == VISIT_SKIP;
    if (depth > TREE_MAX_DEPTH)
        return error_set(error, "folders are nested more than %d deep", TREE_MAX_DEPTH);
    AUTO(listings_free) Listings listings = {0};
    for (size_t i = 0; i < traversal->count; i++)
        if (entry_is_folder(&entries[i]) && !listing_load(traversal->store, &entries[i].hash, &listings.of[i], error))
            return false;
    Entry children[SNAPSHOT_MAX_VISITED];
    for (const char *name = NULL; (name = take_next(&listings, children));) {
        AUTO_FREE char *below = path_join(path, name);
        if (!visit(traversal, below, depth + 1, children, error))
            return false;
    }
    return true;
}

bool snapshot_visit(ObjectStore *store, const Snapshot *snapshots, size_t count, EntryVisitor *visitor, void *context,
                    Error *error) {
    Entry tops[SNAPSHOT_MAX_VISITED] = {0};
    for (size_t i = 0; i < count; i++)
        if (!snapshot_find(store, &snapshots[i], ".", &tops[i], error))
            return false;
    Traversal traversal = {.store = store, .count = count, .visitor = visitor, .context = context};
    return visit(&traversal, ".", 0, tops, error);
}
