#include "cli/fs/writable_list.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/native.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/lock.h"
#include "lib/base/path.h"

// The file holds a version, whether it is seeded, the number of entries, and each entry's fields.
#define LIST_FOLDER "writable"
#define LIST_FILE "paths"

enum { LIST_VERSION = 1, LIST_MAX_BYTES = 4 << 20 };
enum { IN_HOME, IN_STATE, PLACE_COUNT };

// What was last read, and from which files.
static struct {
    WritableList list;
    bool is_loaded;
    struct stat files[PLACE_COUNT];
} cache;

static WritableSeeder *pending_seeder;
// What the seeder found, if that could not be stored.
static WritableList unstored;

FileIdentity file_identity(const char *path, const struct stat *status) {
    return (FileIdentity){(uint64_t)status->st_dev, status->st_ino, (uint64_t)native_born(path, status)};
}

// An inode's number is used again once it is deleted, and a device's may change at a reboot. The time of birth, where
// there is one, is proof against both.
bool file_identities_match(const FileIdentity *first, const FileIdentity *second) {
    if (first->inode != second->inode)
        return false;
    if (first->born && second->born)
        return first->born == second->born;
    return first->device == second->device;
}

static void append(WritableList *list, const char *path, FileIdentity identity, uint64_t since) {
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 16;
        list->items = memory_resize(list->items, list->capacity, sizeof *list->items);
    }
    list->items[list->count++] = (WritablePath){string_copy(path), strlen(path), identity, since};
}

void writable_list_add(WritableList *list, const char *path, uint64_t since) {
    FileIdentity identity = {0};
    struct stat status;
    if (lstat(path, &status) == 0)
        identity = file_identity(path, &status);
    append(list, path, identity, since);
}

bool writable_list_has_path(const WritableList *list, const char *path) {
    size_t length = strlen(path);
    for (const WritablePath *entry = list->items; entry < list->items + list->count; entry++)
        if (entry->path_length == length && strcmp(entry->path, path) == 0)
            return true;
    return false;
}

static void append_all(WritableList *list, const WritableList *more) {
    for (const WritablePath *entry = more->items; entry < more->items + more->count; entry++)
        append(list, entry->path, entry->identity, entry->since);
}

void writable_list_free(WritableList *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].path);
    free(list->items);
    *list = (WritableList){0};
}

bool writable_list_decode(Message *stored, WritableList *list, Error *error) {
    wire_get_number(stored, LIST_VERSION);
    if (wire_get_number(stored, 1))
        list->is_seeded = true;
    // With the count, a file that was cut short between two entries is seen to be damaged.
    uint64_t count = wire_get_number(stored, LIST_MAX_BYTES);
    for (uint64_t i = 0; i < count && !stored->malformed; i++) {
        const char *path = wire_get_text(stored);
        FileIdentity identity;
        identity.device = wire_get_number(stored, UINT64_MAX);
        identity.inode = wire_get_number(stored, UINT64_MAX);
        identity.born = wire_get_number(stored, UINT64_MAX);
        uint64_t since = wire_get_number(stored, UINT64_MAX);
        if (path[0] != '/')
            return error_set(error, "a path is not absolute");
        append(list, path, identity, since);
    }
    return wire_finish(stored, error);
}

static void encode(const WritableList *list, Message *stored) {
    wire_put_number(stored, LIST_VERSION);
    wire_put_number(stored, list->is_seeded);
    wire_put_number(stored, list->count);
    for (const WritablePath *entry = list->items; entry < list->items + list->count; entry++) {
        wire_put_text(stored, entry->path);
        wire_put_number(stored, entry->identity.device);
        wire_put_number(stored, entry->identity.inode);
        wire_put_number(stored, entry->identity.born);
        wire_put_number(stored, entry->since);
    }
}

static const char *folder_at(int place) {
    static char *folders[PLACE_COUNT];
    if (!folders[place]) {
        AUTO_FREE char *in_home = string_format("%s/.local/state/sandvault/" LIST_FOLDER, caller_account_home());
        folders[IN_HOME] = caller_resolve(in_home);
        folders[IN_STATE] = string_format("%s/" LIST_FOLDER, caller_state_folder());
    }
    return folders[place];
}

// The two places are usually one.
static int count_places(void) {
    return strcmp(folder_at(IN_HOME), folder_at(IN_STATE)) == 0 ? 1 : PLACE_COUNT;
}

const char *writable_list_folder(void) {
    return folder_at(IN_HOME);
}

void writable_list_set_seeder(WritableSeeder *seeder) {
    pending_seeder = seeder;
}

static bool read_place(int place, WritableList *list, Error *error) {
    AUTO_FREE char *path = path_join(folder_at(place), LIST_FILE);
    AUTO_MESSAGE Message stored = {0};
    if (!file_read(AT_FDCWD, path, LIST_MAX_BYTES, &stored.body, error)) {
        if (error->code == ENOENT || error->code == ENOTDIR)
            return true;
        // A service's account may have a home that it cannot enter, and then has never had a list there.
        return place == IN_HOME && access(caller_account_home(), X_OK) != 0;
    }
    if (!writable_list_decode(&stored, list, error))
        return error_set(error,
                         "%s, the list of what agents could write, is damaged or from a later sandvault; restore it, "
                         "or delete it to have it rebuilt from the audit log",
                         path);
    return true;
}

// Each writer renames a new file into place, so these tell whether there has been one.
static bool is_same_file(const struct stat *first, const struct stat *second) {
    return first->st_ino == second->st_ino && first->st_size == second->st_size &&
           native_changed(first) == native_changed(second);
}

static bool refresh(Error *error) {
    for (int place = 0; place < count_places(); place++) {
        AUTO_FREE char *path = path_join(folder_at(place), LIST_FILE);
        struct stat status;
        if (stat(path, &status) != 0)
            status = (struct stat){0};
        if (!is_same_file(&status, &cache.files[place]))
            cache.is_loaded = false;
        cache.files[place] = status;
    }
    if (cache.is_loaded)
        return true;
    writable_list_free(&cache.list);
    for (int place = 0; place < count_places(); place++)
        if (!read_place(place, &cache.list, error))
            return false;
    append_all(&cache.list, &unstored);
    cache.is_loaded = true;
    return true;
}

// The name of a new file or folder outlasts a power cut only once the folder above it has been synced.
static bool sync_folders(const char *folder, bool is_new, Error *error) {
    AUTO_FREE char *path = string_copy(folder);
    do {
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        // EINVAL is from a file system that cannot sync a folder.
        if (fd >= 0 && fsync(fd) != 0 && errno != EINVAL)
            return error_errno(error, "cannot write %s to the disk", path);
    } while (is_new && path_go_up(path) && access(path, W_OK) == 0);
    return true;
}

static bool write_place(int place, int folder, const WritableList *list, Error *error) {
    AUTO_MESSAGE Message stored = {0};
    encode(list, &stored);
    if (stored.body.length > LIST_MAX_BYTES)
        return error_set(error,
                         "the list of what agents could write is at its limit of %d bytes; drop folders that you have "
                         "deleted with: sandvault project forget FOLDER",
                         LIST_MAX_BYTES);
    bool is_new = faccessat(folder, LIST_FILE, F_OK, 0) != 0;
    cache.is_loaded = false;
    if (!file_replace(folder, LIST_FILE, stored.body.data, stored.body.length, 0600, error))
        return error_wrap(error, "%s", folder_at(place));
    return sync_folders(folder_at(place), is_new, error);
}

static int lock_place(int place, Error *error) {
    if (!caller_make_folders(folder_at(place), error))
        return -1;
    return lock_open(AT_FDCWD, folder_at(place), O_RDONLY | O_DIRECTORY, LOCK_EX, error);
}

// A full disk is no reason to go elsewhere, where a later command might not look.
static int choose_place(void) {
    Error error = {0};
    if (caller_make_folders(folder_at(IN_HOME), &error))
        return access(folder_at(IN_HOME), W_OK) == 0 ? IN_HOME : IN_STATE;
    return error.code == ENOSPC || error.code == EDQUOT ? IN_HOME : IN_STATE;
}

static bool holds(const WritableList *list, const WritablePath *wanted) {
    for (const WritablePath *entry = list->items; entry < list->items + list->count; entry++) {
        if (entry->path_length != wanted->path_length || entry->since > wanted->since)
            continue;
        if (file_identities_match(&entry->identity, &wanted->identity) && strcmp(entry->path, wanted->path) == 0)
            return true;
    }
    return false;
}

static bool store(const WritableList *additions, Error *error) {
    int place = choose_place();
    AUTO_CLOSE int folder = lock_place(place, error);
    if (folder < 0)
        return false;
    AUTO_WRITABLE_LIST WritableList list = {0};
    if (!read_place(place, &list, error))
        return false;
    // The additions are compared with what was stored, and not with each other, since a seeder may find very many.
    AUTO_WRITABLE_LIST WritableList missing = {0};
    for (const WritablePath *entry = additions->items; entry < additions->items + additions->count; entry++)
        if (!holds(&list, entry))
            append(&missing, entry->path, entry->identity, entry->since);
    append_all(&list, &missing);
    if (additions->is_seeded)
        list.is_seeded = true;
    return write_place(place, folder, &list, error);
}

static bool holds_all(const WritableList *list, const WritableList *wanted) {
    for (size_t i = 0; i < wanted->count; i++)
        if (!holds(list, &wanted->items[i]))
            return false;
    return true;
}

// At most once in a process.
static void seed(void) {
    WritableSeeder *seeder = pending_seeder;
    pending_seeder = NULL;
    AUTO_WRITABLE_LIST WritableList found = {0};
    found.is_seeded = seeder(&found);
    if (!found.is_seeded && holds_all(&cache.list, &found))
        return;
    if (!store(&found, &(Error){0}))
        append_all(&unstored, &found);
    cache.is_loaded = false;
}

const WritableList *writable_list_current(Error *error) {
    if (!refresh(error))
        return NULL;
    if (cache.list.is_seeded || !pending_seeder)
        return &cache.list;
    seed();
    return refresh(error) ? &cache.list : NULL;
}

bool writable_list_store(const WritableList *additions, Error *error) {
    const WritableList *list = writable_list_current(error);
    if (!list)
        return false;
    if (unstored.count == 0 && holds_all(list, additions))
        return true;
    return store(additions, error);
}

static bool forget_in_place(int place, const char *path, Error *error) {
    if (access(folder_at(place), F_OK) != 0)
        return true;
    AUTO_CLOSE int folder = lock_place(place, error);
    if (folder < 0)
        return false;
    AUTO_WRITABLE_LIST WritableList list = {0};
    if (!read_place(place, &list, error))
        return false;
    AUTO_WRITABLE_LIST WritableList named = {0};
    writable_list_add(&named, path, 0);
    const FileIdentity *identity = &named.items[0].identity;
    AUTO_WRITABLE_LIST WritableList kept = {.is_seeded = list.is_seeded};
    for (const WritablePath *entry = list.items; entry < list.items + list.count; entry++) {
        bool was_renamed_to_path = identity->inode && file_identities_match(&entry->identity, identity);
        if (!was_renamed_to_path && !path_below(entry->path, path))
            append(&kept, entry->path, entry->identity, entry->since);
    }
    return kept.count == list.count || write_place(place, folder, &kept, error);
}

bool writable_list_forget(const char *path, Error *error) {
    // Seeding comes first, or it would bring the path back.
    if (!writable_list_current(error))
        return false;
    for (int place = 0; place < count_places(); place++)
        if (!forget_in_place(place, path, error))
            return false;
    return true;
}
