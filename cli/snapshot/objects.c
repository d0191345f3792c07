#include "cli/snapshot/objects.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/holes.h"
#include "cli/fs/native.h"
#include "cli/fs/sync_set.h"
#include "cli/ui/output.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/lock.h"
#include "lib/base/path.h"

enum {
    QUIET_WAIT_MS = 2000,
    NEW_FOLDER_LEVELS = 5, // ~/.local/state/sandvault/snapshots
};

// Holes take no room, but they do take time to hash. Beyond this many bytes they count as data.
static const uint64_t MAX_FREE_HOLE_BYTES = 4ULL << 30;

static void remove_uncommitted(const ObjectStore *store) {
    AUTO_FOLDER DIR *folder = fdopendir(openat(store->packs, ".", O_RDONLY | O_CLOEXEC));
    for (const char *name = NULL; (name = folder_next(folder));)
        if (strtoul(name, NULL, 10) >= store->first_new_pack)
            unlinkat(store->packs, name, 0);
}

// Waits for the lock, and says so if that takes long. Returns its descriptor, or -1.
static int lock_store(int folder, Error *error) {
    for (int64_t deadline = clock_now_ms() + QUIET_WAIT_MS; clock_now_ms() < deadline; clock_sleep_ms(5)) {
        int fd = lock_open(folder, "lock", O_RDWR | O_CREAT, LOCK_EX | LOCK_NB, error);
        if (fd >= 0 || error->code != EWOULDBLOCK)
            return fd;
    }
    output_notice("waiting for another sandvault to finish with this project's snapshots");
    return lock_open(folder, "lock", O_RDWR | O_CREAT, LOCK_EX, error);
}

// Sets errno when it returns false.
static bool open_descriptors(ObjectStore *store) {
    store->folder = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->folder < 0)
        return false;
    store->packs = openat(store->folder, "packs", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->packs < 0)
        return false;
    // Only opened here. objects_release and objects_sweep lock it.
    store->readers = openat(store->folder, "readers", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (store->readers < 0)
        return false;
    Error failure = {0};
    store->lock = lock_store(store->folder, &failure);
    errno = failure.code;
    if (store->lock < 0)
        return false;
    output_hold();
    return true;
}

static void unlock_store(ObjectStore *store) {
    if (store->lock < 0)
        return;
    descriptor_close(&store->lock);
    output_release();
}

bool objects_open(const char *path, ObjectStore *store, Error *error) {
    if (sodium_init() < 0)
        return error_set(error, "cannot start libsodium");
    AUTO_FREE char *packs = string_format("%s/packs", path);
    if (!caller_make_folders(packs, error))
        return false;
    *store = (ObjectStore){.path = string_copy(path), .folder = -1, .packs = -1, .lock = -1, .readers = -1};
    pthread_rwlock_init(&store->catalog_lock, NULL);
    if (!open_descriptors(store))
        return error_errno(error, "cannot open %s", path);
    if (!catalog_load(store->folder, &store->catalog, error))
        return error_set(error, "%s; to start afresh, move %s away", error->message, path);
    // Any pack after the last that the catalog names was left by a process that crashed before it committed.
    uint32_t last = 0;
    for (size_t i = 1; i < store->catalog.count; i++)
        if (store->catalog.extents[i].pack > last)
            last = store->catalog.extents[i].pack;
    store->first_new_pack = last + 1;
    store->next_pack = last + 1;
    remove_uncommitted(store);
    return true;
}

void objects_release(ObjectStore *store) {
    // In this order, so that there is no moment at which another process could sweep.
    flock(store->readers, LOCK_SH);
    unlock_store(store);
}

void objects_close(ObjectStore *store) {
    if (!store->path)
        return;
    pack_writer_close(&store->writer);
    if (store->lock >= 0 && store->next_pack > store->first_new_pack)
        remove_uncommitted(store);
    catalog_free(&store->catalog);
    pthread_rwlock_destroy(&store->catalog_lock);
    descriptor_close(&store->folder);
    descriptor_close(&store->packs);
    descriptor_close(&store->readers);
    unlock_store(store);
    free(store->path);
    *store = (ObjectStore){0};
}

static bool cannot_write(const ObjectStore *store, Error *error) {
    return error_errno(error, "cannot write to %s", store->path);
}

static bool sync_new_packs(const ObjectStore *store, Error *error) {
    AUTO_SYNC_SET SyncSet packs = {0};
    for (uint32_t pack = store->first_new_pack; pack < store->next_pack; pack++) {
        AUTO_CLOSE int fd = pack_open(store->packs, pack, O_RDONLY);
        // A pack whose one object proved to be a duplicate has been removed.
        if (fd < 0 && errno == ENOENT)
            continue;
        if (fd < 0)
            return cannot_write(store, error);
        sync_set_add(&packs, fd);
    }
    sync_set_add(&packs, store->packs);
    // A new store's own name may not be on the disk yet, nor those of the folders above it.
    AUTO_FREE char *above = string_copy(store->path);
    for (int level = 0; store->first_new_pack == 1 && level < NEW_FOLDER_LEVELS && path_go_up(above); level++) {
        AUTO_CLOSE int folder = open(above, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder >= 0)
            sync_set_add(&packs, folder);
    }
    if (!sync_set_flush(&packs, error))
        return error_wrap(error, "%s", store->path);
    return true;
}

bool objects_commit(ObjectStore *store, Error *error) {
    if (!store->catalog.dirty)
        return true;
    pack_writer_close(&store->writer);
    // The packs reach the disk before the catalog that names them.
    if (!sync_new_packs(store, error))
        return false;
    if (!catalog_save(store->folder, &store->catalog, error))
        return error_wrap(error, "%s", store->path);
    store->first_new_pack = store->next_pack;
    if (!native_sync(store->folder))
        return cannot_write(store, error);
    return true;
}

bool objects_roll_back(ObjectStore *store, Error *error) {
    pack_writer_close(&store->writer);
    catalog_free(&store->catalog);
    if (!catalog_load(store->folder, &store->catalog, error))
        return error_wrap(error, "%s", store->path);
    remove_uncommitted(store);
    store->next_pack = store->first_new_pack;
    return true;
}

static bool locate(ObjectStore *store, const Hash *hash, Extent *extent) {
    pthread_rwlock_rdlock(&store->catalog_lock);
    const Extent *found = catalog_find(&store->catalog, hash);
    *extent = found ? *found : (Extent){.hash = *hash};
    pthread_rwlock_unlock(&store->catalog_lock);
    return found || hash_is_empty(hash);
}

static void set_extent(ObjectStore *store, const Extent *extent) {
    pthread_rwlock_wrlock(&store->catalog_lock);
    catalog_put(&store->catalog, extent);
    pthread_rwlock_unlock(&store->catalog_lock);
}

// An extent in no pack is a forgotten object.
static void forget(ObjectStore *store, const Hash *hash) {
    set_extent(store, &(Extent){.hash = *hash});
}

bool objects_still_has(ObjectStore *store, const Hash *hash) {
    return !store->catalog.has_lost || objects_has(store, hash);
}

bool objects_has(ObjectStore *store, const Hash *hash) {
    return locate(store, hash, &(Extent){0});
}

// After a failed write nobody knows where the pack ends, so the writer's next object starts a new one.
static void retire_pack(PackWriter *writer) {
    writer->offset = PACK_FULL_BYTES;
}

bool objects_put(ObjectStore *store, PackWriter *writer, const void *bytes, size_t size, Hash *hash, Error *error) {
    if (!writer)
        writer = &store->writer;
    Extent extent = {.hash = hash_of(bytes, size), .size = size};
    *hash = extent.hash;
    if (objects_has(store, hash))
        return true;
    if (!pack_make_room(store->packs, &store->next_pack, writer, &extent)) {
        retire_pack(writer);
        return cannot_write(store, error);
    }
    if (!descriptor_write_all(writer->fd, bytes, size)) {
        retire_pack(writer);
        return cannot_write(store, error);
    }
    set_extent(store, &extent);
    return true;
}

uint64_t objects_room(const ObjectStore *store) {
    struct statvfs disk;
    if (fstatvfs(store->packs, &disk) != 0 || disk.f_blocks == 0)
        return UINT64_MAX;
    return (uint64_t)disk.f_bavail * disk.f_frsize;
}

// How many of a file's first `size` bytes take room on the disk.
static uint64_t allocated_bytes(int fd, uint64_t size) {
    struct stat status;
    if (!holes_exist(fd, size) || fstat(fd, &status) != 0)
        return size;
    uint64_t allocated = (uint64_t)status.st_blocks * S_BLKSIZE;
    return allocated < size ? allocated : size;
}

static bool has_room_for(const ObjectStore *store, int fd, uint64_t size) {
    uint64_t data = allocated_bytes(fd, size);
    return (size - data > MAX_FREE_HOLE_BYTES ? size : data) <= objects_room(store);
}

static bool put_in_own_pack(ObjectStore *store, int fd, Extent *extent, Error *error) {
    extent->pack = store->next_pack++;
    bool cloned = pack_clone(store->packs, extent->pack, fd);
    // Better refused now than after filling the disk.
    if (!cloned && !has_room_for(store, fd, extent->size)) {
        errno = ENOSPC;
        return cannot_write(store, error);
    }
    AUTO_CLOSE int pack = pack_open(store->packs, extent->pack, cloned ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC);
    if (pack < 0)
        return cannot_write(store, error);
    if (fchmod(pack, 0600) != 0)
        return cannot_write(store, error);
    // The file may change meanwhile, so the hash is taken of what the pack holds: of the clone, or of the bytes as they
    // are written.
    if (!pack_read(cloned ? pack : fd, extent, cloned ? -1 : pack, NULL, error))
        return error_wrap(error, "cannot copy to %s", store->path);
    if (objects_has(store, &extent->hash))
        pack_remove(store->packs, extent->pack);
    else
        set_extent(store, extent);
    return true;
}

bool objects_put_file(ObjectStore *store, PackWriter *writer, int fd, uint64_t *size, Hash *hash, Error *error) {
    if (*size > PACK_CHUNK_BYTES || holes_exist(fd, *size)) {
        Extent extent = {.size = *size};
        bool stored = put_in_own_pack(store, fd, &extent, error);
        *size = extent.size;
        *hash = extent.hash;
        return stored;
    }
    char *bytes = buffer_reserve(writer ? &writer->scratch : &store->writer.scratch, *size);
    size_t done = 0;
    while (done < *size) {
        ssize_t count = read(fd, bytes + done, *size - done);
        if (count < 0)
            return error_errno(error, "cannot read");
        if (count == 0)
            break;
        done += (size_t)count;
    }
    *size = done;
    return objects_put(store, writer, bytes, done, hash, error);
}

static bool report_damage(ObjectStore *store, const Hash *hash, Error *error) {
    store->catalog.has_lost = true;
    forget(store, hash);
    error_set(error, "object %.12s in %s is damaged or missing", hash_to_text(hash, (char[HASH_TEXT_BYTES]){0}),
              store->path);
    error->code = OBJECT_DAMAGED;
    return false;
}

static bool read_object(ObjectStore *store, const Hash *hash, uint64_t limit, int target, Buffer *contents,
                        Error *error) {
    Extent extent;
    if (!locate(store, hash, &extent))
        return report_damage(store, hash, error);
    if (extent.offset > INT64_MAX / 2)
        return report_damage(store, hash, error);
    if (hash_is_empty(hash))
        return true;
    if (extent.size > limit) {
        errno = EFBIG;
        return error_errno(error, "an object is over the limit of %llu bytes", (unsigned long long)limit);
    }
    AUTO_CLOSE int pack = pack_open(store->packs, extent.pack, O_RDONLY);
    if (pack < 0 && errno == ENOENT)
        return report_damage(store, hash, error);
    if (pack < 0)
        return error_errno(error, "cannot read %s", store->path);
    if (!pack_read(pack, &extent, target, contents, error))
        return false;
    if (!hash_equal(&extent.hash, hash))
        return report_damage(store, hash, error);
    return true;
}

bool objects_get(ObjectStore *store, const Hash *hash, size_t limit, Buffer *contents, Error *error) {
    return read_object(store, hash, limit, -1, contents, error);
}

bool objects_copy_out(ObjectStore *store, const Hash *hash, int fd, Error *error) {
    return read_object(store, hash, UINT64_MAX, fd, NULL, error);
}

bool objects_recognise(ObjectStore *store, int fd, uint64_t size, Hash *hash) {
    Extent extent = {.size = size};
    if (size - allocated_bytes(fd, size) > MAX_FREE_HOLE_BYTES || !pack_read(fd, &extent, -1, NULL, &(Error){0}))
        return false;
    if (extent.size != size || !objects_has(store, &extent.hash))
        return false;
    *hash = extent.hash;
    return true;
}

// -1 unless the object is all that its pack holds.
static int open_own_pack(const ObjectStore *store, const Extent *extent) {
    if (extent->offset != 0 || extent->size == 0)
        return -1;
    AUTO_CLOSE int pack = pack_open(store->packs, extent->pack, O_RDONLY);
    struct stat status;
    if (pack < 0 || fstat(pack, &status) != 0 || (uint64_t)status.st_size != extent->size)
        return -1;
    return descriptor_take(&pack);
}

bool objects_clone_out(ObjectStore *store, const Hash *hash, int folder, const char *name) {
    Extent extent;
    if (!locate(store, hash, &extent) || extent.size <= PACK_CHUNK_BYTES)
        return false;
    AUTO_CLOSE int pack = open_own_pack(store, &extent);
    return pack >= 0 && native_clone(pack, folder, name);
}

uint64_t objects_footprint(ObjectStore *store, const Hash *hash) {
    Extent extent;
    if (!locate(store, hash, &extent))
        return 0;
    AUTO_CLOSE int pack = open_own_pack(store, &extent);
    return pack < 0 ? extent.size : allocated_bytes(pack, extent.size);
}

uint64_t objects_size(const ObjectStore *store) {
    uint64_t size = 0;
    for (size_t i = 1; i < store->catalog.count; i++)
        size += store->catalog.extents[i].size;
    return size;
}

uint64_t objects_mark(ObjectStore *store, const Hash *hash, Mark mark) {
    Extent *extent = catalog_find(&store->catalog, hash);
    if (!extent || extent->marked & mark)
        return 0;
    extent->marked |= mark;
    return extent->size;
}

void objects_unmark(ObjectStore *store) {
    for (size_t i = 1; i < store->catalog.count; i++)
        store->catalog.extents[i].marked = 0;
}

static int compare_extents(const void *left, const void *right) {
    const Extent *first = *(Extent *const *)left, *second = *(Extent *const *)right;
    if (first->pack != second->pack)
        return first->pack < second->pack ? -1 : 1;
    return (first->offset > second->offset) - (first->offset < second->offset);
}

// `extents` are all that is still wanted of one pack. If they fill under three quarters of it, they are copied to a new
// one. The old pack stays until the catalog has been committed.
static bool repack(ObjectStore *store, Extent *const *extents, size_t count, Error *error) {
    uint64_t wanted = 0;
    for (size_t i = 0; i < count; i++)
        wanted += extents[i]->size;
    AUTO_CLOSE int pack = pack_open(store->packs, extents[0]->pack, O_RDONLY);
    if (pack < 0)
        return true;
    struct stat status;
    if (fstat(pack, &status) != 0 || wanted >= (uint64_t)status.st_size / 4 * 3)
        return true;
    for (size_t i = 0; i < count; i++) {
        Extent source = *extents[i];
        Extent moved = source;
        if (!pack_make_room(store->packs, &store->next_pack, &store->writer, &moved))
            return cannot_write(store, error);
        bool copied = pack_read(pack, &source, store->writer.fd, NULL, error);
        if (!copied || source.size != moved.size)
            retire_pack(&store->writer);
        if (!copied)
            return false;
        set_extent(store, &moved);
    }
    return true;
}

static int compare_numbers(const void *left, const void *right) {
    return (*(const uint32_t *)left > *(const uint32_t *)right) - (*(const uint32_t *)left < *(const uint32_t *)right);
}

// A pack is deleted only once the catalog on disk no longer names it.
static bool commit_and_free_packs(ObjectStore *store, Error *error) {
    if (!objects_commit(store, error))
        return false;
    size_t count = store->catalog.count;
    AUTO_FREE uint32_t *used = memory_allocate(count, sizeof *used);
    for (size_t i = 0; i < count; i++)
        used[i] = store->catalog.extents[i].pack;
    qsort(used, count, sizeof *used, compare_numbers);
    AUTO_FOLDER DIR *folder = fdopendir(openat(store->packs, ".", O_RDONLY | O_CLOEXEC));
    for (const char *name = NULL; (name = folder_next(folder));) {
        uint32_t pack = (uint32_t)strtoul(name, NULL, 10);
        if (!bsearch(&pack, used, count, sizeof *used, compare_numbers))
            unlinkat(store->packs, name, 0);
    }
    return true;
}

bool objects_sweep(ObjectStore *store, Error *error) {
    if (flock(store->readers, LOCK_EX | LOCK_NB) != 0)
        return true;
    // No reader can come now, since it would first need the store's own lock, which we hold.
    flock(store->readers, LOCK_UN);
    Catalog *catalog = &store->catalog;
    for (size_t i = 1; i < catalog->count; i++)
        if (!catalog->extents[i].marked)
            forget(store, &catalog->extents[i].hash);
    // Whole packs go first, so that a full disk has room for the rewriting.
    if (!commit_and_free_packs(store, error))
        return false;
    size_t count = catalog->count - 1;
    AUTO_FREE Extent **extents = memory_allocate(count + 1, sizeof *extents);
    for (size_t i = 0; i < count; i++)
        extents[i] = &catalog->extents[i + 1];
    qsort(extents, count, sizeof *extents, compare_extents);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && extents[end]->pack == extents[first]->pack)
            end++;
        if (!repack(store, extents + first, end - first, error))
            return false;
    }
    return commit_and_free_packs(store, error);
}
