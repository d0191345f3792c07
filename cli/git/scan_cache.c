#include "cli/git/scan_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/native.h"
#include "lib/base/descriptor.h"
#include "lib/base/draft.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

#define CACHE_FOLDER "guard/cache"

enum { MAX_CACHE_BYTES = 256 << 20, UNUSED_SECONDS = 30 * 24 * 3600, SUM_BYTES = crypto_shorthash_BYTES };
enum { SECOND_NS = 1000000000, FINE_STEP_NS = 30000000 };

// A record is this, its key with a NUL, and its value. The file is a checksum and the records. It is only a cache, so
// it has this machine's byte order, and each release has files of its own.
typedef struct {
    uint64_t inode;
    int64_t changed;
    uint32_t key_bytes, value_bytes;
    uint64_t is_used;
} Header;

int64_t scan_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * SECOND_NS + now.tv_nsec;
}

bool scan_changed_since(const struct stat *status, int64_t time) {
    int64_t changed = native_changed(status);
    // Some file systems keep only whole seconds, or even ones.
    int64_t step = changed % SECOND_NS == 0 ? 2 * (int64_t)SECOND_NS + FINE_STEP_NS : FINE_STEP_NS;
    return changed >= time - step;
}

static uint64_t hash(const void *bytes, size_t size, const unsigned char *key) {
    uint64_t sum;
    crypto_shorthash((unsigned char *)&sum, bytes, size, key);
    return sum;
}

static uint64_t checksum(const void *bytes, size_t size) {
    return hash(bytes, size, (unsigned char[crypto_shorthash_KEYBYTES]){0});
}

static Header header_at(const ScanCache *cache, size_t offset) {
    Header header;
    memcpy(&header, cache->records.data + offset, sizeof header);
    return header;
}

static const char *key_at(const ScanCache *cache, size_t offset) {
    return cache->records.data + offset + sizeof(Header);
}

static size_t size_of(Header header) {
    return sizeof header + header.key_bytes + header.value_bytes;
}

// The slot that has this key, or else the empty one for it. The hash is keyed, since an agent chooses the names.
static size_t *find_slot(const ScanCache *cache, const char *key) {
    size_t index = hash(key, strlen(key), cache->hash_key) % cache->slot_count;
    while (cache->slots[index] && strcmp(key_at(cache, cache->slots[index] - 1), key) != 0)
        index = (index + 1) % cache->slot_count;
    return &cache->slots[index];
}

static void make_room(ScanCache *cache, size_t count) {
    if (2 * count < cache->slot_count)
        return;
    AUTO_FREE size_t *old = cache->slots;
    size_t old_count = cache->slot_count;
    cache->slot_count = 4 * count + 64;
    cache->slots = memory_allocate(cache->slot_count, sizeof *cache->slots);
    for (size_t i = 0; i < old_count; i++)
        if (old[i])
            *find_slot(cache, key_at(cache, old[i] - 1)) = old[i];
}

static void index_record(ScanCache *cache, size_t offset) {
    make_room(cache, cache->count + 1);
    size_t *slot = find_slot(cache, key_at(cache, offset));
    cache->count += *slot == 0;
    *slot = offset + 1;
}

static bool read_records(ScanCache *cache) {
    AUTO_FREE char *path = string_format("%s/" CACHE_FOLDER "/%s", caller_state_folder(), cache->name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_size < SUM_BYTES || status.st_size > MAX_CACHE_BYTES)
        return false;
    uint64_t sum = 0;
    if (read(fd, &sum, SUM_BYTES) != SUM_BYTES)
        return false;
    size_t size = (size_t)status.st_size - SUM_BYTES;
    char *bytes = buffer_reserve(&cache->records, size);
    if (read(fd, bytes, size) != (ssize_t)size || checksum(bytes, size) != sum)
        return false;
    buffer_commit(&cache->records, size);
    return true;
}

void scan_cache_create(ScanCache *cache) {
    randombytes_buf(cache->hash_key, sizeof cache->hash_key);
    make_room(cache, 0);
}

// How the names of a project's caches start.
static char *name_prefix(const char *project) {
    return string_format("%016llx-", (unsigned long long)checksum(project, strlen(project)));
}

void scan_cache_load(ScanCache *cache, const char *project, const StringList *folders) {
    AUTO_FREE char *prefix = name_prefix(project);
    AUTO_FREE char *joined = list_join(folders, "\n");
    cache->name =
        string_format("%s%016llx-" SANDVAULT_VERSION, prefix, (unsigned long long)checksum(joined, strlen(joined)));
    scan_cache_create(cache);
    size_t count = 0;
    if (read_records(cache))
        for (size_t at = 0; at < cache->records.length; at += size_of(header_at(cache, at)))
            count++;
    make_room(cache, count);
    for (size_t at = 0; at < cache->records.length; at += size_of(header_at(cache, at)))
        index_record(cache, at);
}

bool scan_cache_get(ScanCache *cache, const char *key, const struct stat *status, Buffer *value) {
    size_t slot = cache->count ? *find_slot(cache, key) : 0;
    if (!slot)
        return false;
    Header header = header_at(cache, slot - 1);
    if (header.inode != status->st_ino || header.changed != native_changed(status))
        return false;
    header.is_used = true;
    memcpy(cache->records.data + slot - 1, &header, sizeof header);
    if (header.value_bytes)
        buffer_append(value, key_at(cache, slot - 1) + header.key_bytes, header.value_bytes);
    return true;
}

// Appends the latest record of each key, or only those that were used.
static void collect(const ScanCache *cache, bool only_used, Buffer *records) {
    buffer_reserve(records, cache->records.length);
    for (size_t at = 0; at < cache->records.length; at += size_of(header_at(cache, at))) {
        Header header = header_at(cache, at);
        if ((only_used && !header.is_used) || *find_slot(cache, key_at(cache, at)) != at + 1)
            continue;
        header.is_used &= !only_used;
        buffer_append(records, &header, sizeof header);
        buffer_append(records, key_at(cache, at), size_of(header) - sizeof header);
    }
}

// In a long session the same folders change again and again.
static void drop_replaced(ScanCache *cache) {
    Buffer latest = {0};
    collect(cache, false, &latest);
    buffer_free(&cache->records);
    cache->records = latest;
    cache->count = 0;
    cache->replaced_bytes = 0;
    memset(cache->slots, 0, cache->slot_count * sizeof *cache->slots);
    for (size_t at = 0; at < cache->records.length; at += size_of(header_at(cache, at)))
        index_record(cache, at);
}

void scan_cache_put(ScanCache *cache, const char *key, const struct stat *status, int64_t read_at,
                    const Buffer *value) {
    // A further change within the same step of the clock would not show.
    if (scan_changed_since(status, read_at))
        return;
    if (cache->replaced_bytes > cache->records.length / 2)
        drop_replaced(cache);
    size_t offset = cache->records.length;
    if (offset + value->length > MAX_CACHE_BYTES)
        return;
    size_t slot = *find_slot(cache, key);
    if (slot)
        cache->replaced_bytes += size_of(header_at(cache, slot - 1));
    Header header = {status->st_ino, native_changed(status), (uint32_t)strlen(key) + 1, (uint32_t)value->length, true};
    buffer_append(&cache->records, &header, sizeof header);
    buffer_append(&cache->records, key, header.key_bytes);
    buffer_append(&cache->records, value->data, value->length);
    index_record(cache, offset);
    cache->has_changed = true;
}

static void remove_unused(int folder) {
    AUTO_LIST StringList names = {0};
    tree_list_names(folder, &names);
    struct stat status;
    for (size_t i = 0; i < names.count; i++)
        if (fstatat(folder, names.items[i], &status, 0) == 0 && status.st_mtime < time(NULL) - UNUSED_SECONDS)
            unlinkat(folder, names.items[i], 0);
}

void scan_cache_save(ScanCache *cache) {
    if (!cache->has_changed)
        return;
    AUTO_CLOSE int folder = caller_open_state(CACHE_FOLDER, &(Error){0});
    if (folder < 0)
        return;
    AUTO_BUFFER Buffer records = {0};
    collect(cache, true, &records);
    uint64_t sum = checksum(buffer_text(&records), records.length);
    AUTO_FREE char *draft_name = draft_unique_name(cache->name);
    AUTO_DRAFT Draft draft = {0};
    if (!draft_create(&draft, folder, draft_name, 0600))
        return;
    if (!descriptor_write_all(draft.fd, &sum, SUM_BYTES))
        return;
    if (!descriptor_write_all(draft.fd, records.data, records.length))
        return;
    // Renaming over a file would make ext4 write this one to the disk first.
    if (unlinkat(folder, cache->name, 0) != 0)
        remove_unused(folder);
    draft_commit(&draft, cache->name);
}

void scan_cache_delete(const char *project) {
    AUTO_FREE char *path = string_format("%s/" CACHE_FOLDER, caller_state_folder());
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, path);
    if (folder < 0)
        return;
    AUTO_FREE char *prefix = name_prefix(project);
    AUTO_LIST StringList names = {0};
    tree_list_names(folder, &names);
    for (size_t i = 0; i < names.count; i++)
        if (text_starts_with(names.items[i], prefix))
            unlinkat(folder, names.items[i], 0);
}

void scan_cache_free(ScanCache *cache) {
    free(cache->name);
    free(cache->slots);
    buffer_free(&cache->records);
    *cache = (ScanCache){0};
}

// 0 if it has gone.
static mode_t type_of(int folder, const struct dirent *entry) {
    if (entry->d_type != DT_UNKNOWN)
        return (mode_t)(entry->d_type << LISTING_TYPE_SHIFT);
    struct stat status;
    return fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_mode & S_IFMT : 0;
}

bool listing_read(int folder, ListingFilter *filter, const void *context, Buffer *listing) {
    // A descriptor of its own, since reading a folder moves its position.
    AUTO_CLOSE int fd = tree_open(folder, ".");
    AUTO_FOLDER DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries)
        return false;
    descriptor_take(&fd); // closedir closes it
    for (;;) {
        // Only errno tells a failure from the end.
        errno = 0;
        const struct dirent *entry = readdir(entries);
        if (!entry)
            return errno == 0;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        mode_t type = type_of(folder, entry);
        if (!type || !filter(entry->d_name, type, context))
            continue;
        buffer_append(listing, &(char){(char)(type >> LISTING_TYPE_SHIFT)}, 1);
        buffer_append(listing, entry->d_name, strlen(entry->d_name) + 1);
    }
}
