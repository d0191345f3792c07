// Where in a store's packs each object lies. Only the store uses this.
#pragma once

#include <stdint.h>

#include "cli/snapshot/hash.h"
#include "lib/base/error.h"

// As on disk.
typedef struct {
    Hash hash;
    uint64_t offset, size;
    uint32_t pack;   // 0 once the object is forgotten
    uint32_t marked; // on disk it has meaning only in the header
} Extent;

typedef struct {
    Extent *extents; // the first is the file's header, so the objects start at 1
    size_t count, capacity;
    uint32_t *slots; // a hash table of indexes into `extents`, each plus one
    size_t slot_count;
    bool dirty;
    _Atomic bool has_lost; // an object has been found damaged, now or at any time before
} Catalog;

// A folder with no catalog has an empty one.
bool catalog_load(int folder, Catalog *catalog, Error *error);
// Replaces the file whole, leaving out what is forgotten.
bool catalog_save(int folder, Catalog *catalog, Error *error);
// NULL if there is none. Valid until an object is added or the catalog is saved.
Extent *catalog_find(const Catalog *catalog, const Hash *hash);
// Adds an object, or moves it.
void catalog_put(Catalog *catalog, const Extent *extent);
void catalog_free(Catalog *catalog);
