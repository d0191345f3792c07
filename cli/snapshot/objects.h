// A content-addressed store in one folder: objects laid end to end in packs, and a catalog of where each lies.
//
// One process at a time has a store open. What it adds counts only from objects_commit, which replaces the catalog in
// one rename, so a crash or a full disk leaves the store as it was. Putting and reading are safe from many threads.
#pragma once

#include <errno.h>
#include <pthread.h>

#include "cli/snapshot/pack.h"

#define AUTO_OBJECTS AUTO(objects_close)

// The code of an error that says an object is missing, or is not what its name promises.
#define OBJECT_DAMAGED EBADMSG

// Start one as `AUTO_OBJECTS ObjectStore store = {0}`.
typedef struct {
    char *path;
    int folder, packs;
    int lock;    // locked by the one process that may write; -1 after objects_release
    int readers; // each process that only reads holds a shared lock on this
    Catalog catalog;
    pthread_rwlock_t catalog_lock;
    uint32_t first_new_pack; // packs from this number on are not committed
    _Atomic uint32_t next_pack;
    PackWriter writer;
} ObjectStore;

// Makes the folder if it is missing, and waits for any other process that has it open. Output is held meanwhile.
bool objects_open(const char *path, ObjectStore *store, Error *error);
// Lets other processes in. From here on this one may only read, and nothing is swept from under it.
void objects_release(ObjectStore *store);
// Drops what was not committed.
void objects_close(ObjectStore *store);
bool objects_commit(ObjectStore *store, Error *error);
// Drops what was not committed, and stays open.
bool objects_roll_back(ObjectStore *store, Error *error);

bool objects_has(ObjectStore *store, const Hash *hash);
// The same, but quicker, for an object that a snapshot in the store names.
bool objects_still_has(ObjectStore *store, const Hash *hash);
// `writer` may be NULL while only one thread puts.
bool objects_put(ObjectStore *store, PackWriter *writer, const void *bytes, size_t size, Hash *hash, Error *error);
// Stores up to `*size` bytes of a regular file that stands at its start, and sets `*size` to how many there were.
// A large file is cloned where the file system can, and holes stay holes.
bool objects_put_file(ObjectStore *store, PackWriter *writer, int fd, uint64_t *size, Hash *hash, Error *error);
// Whether the store holds these bytes of a file already. Writes nothing.
bool objects_recognise(ObjectStore *store, int fd, uint64_t size, Hash *hash);

// These check the object against its name. A damaged one is forgotten, so that the next snapshot stores it afresh.
// Appends to `contents`. More than `limit` bytes is an error with code EFBIG.
bool objects_get(ObjectStore *store, const Hash *hash, size_t limit, Buffer *contents, Error *error);
// Writes to `fd`, or with -1 only checks. On failure some bytes may have been written.
bool objects_copy_out(ObjectStore *store, const Hash *hash, int fd, Error *error);

// Makes the new file `name` share the blocks of a large object, unchecked. False, leaving nothing, if it cannot.
bool objects_clone_out(ObjectStore *store, const Hash *hash, int folder, const char *name);

// The room that an object takes on a disk, which its holes do not.
uint64_t objects_footprint(ObjectStore *store, const Hash *hash);
// The bytes that are free on the store's disk; UINT64_MAX if it does not say.
uint64_t objects_room(const ObjectStore *store);
// The bytes of all objects.
uint64_t objects_size(const ObjectStore *store);
// A file may hold the very bytes of a listing, and marking it must not pass for having gone through that listing.
typedef enum { MARK_CONTENTS = 1, MARK_LISTING = 2 } Mark;
// Marks an object as wanted, and returns its size; or 0 if it has that mark already, or is absent.
uint64_t objects_mark(ObjectStore *store, const Hash *hash, Mark mark);
void objects_unmark(ObjectStore *store);
// Frees what is not marked, rewriting packs that are mostly waste. Does nothing while another process is reading.
bool objects_sweep(ObjectStore *store, Error *error);
