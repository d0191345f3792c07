#include "cli/snapshot/git_copy.h"

#include <fcntl.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { MAX_TABLE_LIST_BYTES = 1 << 20 };

static bool is_plain_file(const Entry *entry) {
    return entry->kind == ENTRY_FILE && !entry->omitted;
}

// Anything but a folder has an empty listing.
static bool list_folder(ObjectStore *store, const Entry *folder, Listing *listing, Error *error) {
    if (!entry_is_folder(folder))
        return true;
    return listing_load(store, &folder->hash, listing, error);
}

bool git_copy_find(ObjectStore *store, const Entry *folder, const char *path, Entry *entry, Error *error) {
    AUTO_LIST StringList names = {0};
    list_split(&names, path, '/');
    *entry = *folder;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_LISTING Listing listing = {0};
        if (!list_folder(store, entry, &listing, error))
            return false;
        *entry = *listing_find(&listing, names.items[i]);
    }
    return true;
}

bool git_copy_read(ObjectStore *store, const Entry *folder, const char *path, size_t limit, Buffer *contents,
                   Error *error) {
    Entry file;
    if (!git_copy_find(store, folder, path, &file, error))
        return false;
    if (!is_plain_file(&file))
        return true;
    if (!objects_get(store, &file.hash, limit, contents, error))
        return error_wrap(error, "cannot read %s", path);
    return true;
}

bool git_copy_read_config(ObjectStore *store, const Entry *folder, const char *name, GitConfig *config, Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!git_copy_read(store, folder, name, GIT_CONFIG_MAX_BYTES, &text, error))
        return false;
    if (!git_config_parse(&text, config))
        return error_set(error, "the repository's %s is malformed", name);
    return true;
}

bool git_copy_read_format(ObjectStore *store, const Entry *repository, GitFormat *format, Error *error) {
    AUTO_GIT_CONFIG GitConfig config = {0};
    if (!git_copy_read_config(store, repository, "config", &config, error))
        return false;
    return git_format_read(&config, format, error);
}

typedef struct {
    ObjectStore *store;
    const Entry *folder;
} IndexPlace;

static bool load_index_file(void *context, const char *name, Buffer *contents, Error *error) {
    const IndexPlace *place = context;
    return git_copy_read(place->store, place->folder, name, GIT_INDEX_MAX_BYTES, contents, error);
}

bool git_copy_read_index(ObjectStore *store, const Entry *folder, const GitFormat *format, GitIndex *index,
                         Error *error) {
    Entry file;
    if (!git_copy_find(store, folder, "index", &file, error))
        return false;
    if (!file.kind)
        return true;
    IndexPlace place = {store, folder};
    AUTO_BUFFER Buffer bytes = {0};
    if (!load_index_file(&place, "index", &bytes, error))
        return false;
    return git_index_parse(&bytes, git_format_id_bytes(format), load_index_file, &place, index, error);
}

bool git_copy_in(ObjectStore *store, const Entry *entry, const GitScratch *scratch, const char *path, Error *error) {
    if (is_plain_file(entry)) {
        AUTO_CLOSE int fd = git_scratch_create(scratch, path, error);
        if (fd < 0)
            return false;
        return objects_copy_out(store, &entry->hash, fd, error);
    }
    AUTO_LISTING Listing listing = {0};
    if (!list_folder(store, entry, &listing, error))
        return false;
    for (const Item *item = listing.items; item < listing.items + listing.count; item++) {
        AUTO_FREE char *below = path_join(path, item->name);
        if (!git_copy_in(store, &item->entry, scratch, below, error))
            return false;
    }
    return true;
}

// Git opens whatever path the list of tables names, even one outside the repository.
static bool check_table_list(ObjectStore *store, const Entry *folder, Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!git_copy_read(store, folder, "reftable/tables.list", MAX_TABLE_LIST_BYTES, &text, error))
        return false;
    if (memchr(buffer_text(&text), '/', text.length))
        return error_set(error, "reftable/tables.list names a file in another folder");
    return true;
}

bool git_copy_in_refs(ObjectStore *store, const Entry *folder, const GitScratch *scratch, Error *error) {
    static const char *const in_files[] = {"HEAD", "refs", "packed-refs", "shallow", NULL};
    static const char *const in_reftable[] = {"reftable", "shallow", NULL};
    if (scratch->format.is_reftable && !check_table_list(store, folder, error))
        return false;
    AUTO_LISTING Listing listing = {0};
    if (!list_folder(store, folder, &listing, error))
        return false;
    for (const char *const *name = scratch->format.is_reftable ? in_reftable : in_files; *name; name++)
        if (!git_copy_in(store, listing_find(&listing, *name), scratch, *name, error))
            return false;
    return true;
}

static bool is_hexadecimal(const char *text, size_t length) {
    return strlen(text) == length && strspn(text, "0123456789abcdef") == length;
}

// The other files of a pack are caches, which git can do without.
static bool is_object_file(const GitFormat *format, const char *folder, const char *name) {
    if (strcmp(folder, "pack") == 0)
        return text_ends_with(name, ".pack") || text_ends_with(name, ".idx");
    return is_hexadecimal(folder, 2) && is_hexadecimal(name, 2 * git_format_id_bytes(format) - 2);
}

// A pack is of use only with its index, so both are copied unless both can be borrowed.
static bool can_borrow(const Listing *borrowed, const char *name) {
    const char *dot = strrchr(name, '.');
    if (!dot)
        return listing_find(borrowed, name)->kind == ENTRY_FILE;
    AUTO_FREE char *pack = string_format("%.*s.pack", (int)(dot - name), name);
    AUTO_FREE char *index = string_format("%.*s.idx", (int)(dot - name), name);
    return listing_find(borrowed, pack)->kind == ENTRY_FILE && listing_find(borrowed, index)->kind == ENTRY_FILE;
}

static bool copy_object_folder(ObjectStore *store, const Item *folder, const Entry *borrowed, const GitScratch *scratch,
                               Error *error) {
    AUTO_LISTING Listing files = {0};
    if (!list_folder(store, &folder->entry, &files, error))
        return false;
    AUTO_LISTING Listing borrowed_files = {0};
    if (!list_folder(store, borrowed, &borrowed_files, error))
        return false;
    for (const Item *file = files.items; file < files.items + files.count; file++) {
        if (!is_plain_file(&file->entry) || !is_object_file(&scratch->format, folder->name, file->name))
            continue;
        if (can_borrow(&borrowed_files, file->name))
            continue;
        AUTO_FREE char *path = string_format("objects/%s/%s", folder->name, file->name);
        // The first snapshot to have a name keeps it.
        if (faccessat(scratch->folder, path, F_OK, 0) == 0)
            continue;
        if (!git_copy_in(store, &file->entry, scratch, path, error))
            return false;
    }
    return true;
}

static bool list_objects(ObjectStore *store, const Entry *repository, Listing *listing, Error *error) {
    Entry objects;
    if (!git_copy_find(store, repository, "objects", &objects, error))
        return false;
    return list_folder(store, &objects, listing, error);
}

bool git_copy_in_objects(ObjectStore *store, const Entry *repository, const Entry *borrowed, const GitScratch *scratch,
                         Error *error) {
    AUTO_LISTING Listing folders = {0};
    if (!list_objects(store, repository, &folders, error))
        return false;
    AUTO_LISTING Listing borrowed_folders = {0};
    if (!list_objects(store, borrowed, &borrowed_folders, error))
        return false;
    for (const Item *folder = folders.items; folder < folders.items + folders.count; folder++) {
        const Entry *borrowed_folder = listing_find(&borrowed_folders, folder->name);
        if (hash_equal(&folder->entry.hash, &borrowed_folder->hash))
            continue;
        if (!copy_object_folder(store, folder, borrowed_folder, scratch, error))
            return false;
    }
    return true;
}

bool git_copy_out(ObjectStore *store, const GitScratch *scratch, const char *path, mode_t mode, Entry *entry,
                  Error *error) {
    AUTO_CLOSE int fd = openat(scratch->folder, path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot open %s/%s", scratch->path, path);
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_errno(error, "cannot read %s/%s", scratch->path, path);
    *entry = (Entry){.kind = ENTRY_FILE, .mode = (uint16_t)mode, .size = (uint64_t)status.st_size, .links = 1};
    return objects_put_file(store, NULL, fd, &entry->size, &entry->hash, error);
}
