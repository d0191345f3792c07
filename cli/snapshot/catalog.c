#include "cli/snapshot/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/file.h"

_Static_assert(sizeof(Extent) == 56 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the catalog's format");

// The file is an array of extents. The first is this header, whose `marked` holds the catalog's `has_lost`.
static const Extent header = {.hash = {"sandvault catalog, version 1\n"}};

// The slot that holds this hash, or the empty one where it belongs. The table is never more than half full.
static uint32_t *find_slot(const Catalog *catalog, const Hash *hash) {
    size_t at = 0;
    memcpy(&at, hash, sizeof at);
    for (;; at++) {
        uint32_t *slot = &catalog->slots[at & (catalog->slot_count - 1)];
        if (!*slot || hash_equal(&catalog->extents[*slot - 1].hash, hash))
            return slot;
    }
}

static void build_table(Catalog *catalog) {
    free(catalog->slots);
    catalog->slot_count = 1024;
    while (catalog->slot_count < 2 * catalog->capacity)
        catalog->slot_count *= 2;
    catalog->slots = memory_allocate(catalog->slot_count, sizeof *catalog->slots);
    for (size_t i = 1; i < catalog->count; i++)
        *find_slot(catalog, &catalog->extents[i].hash) = (uint32_t)i + 1;
}

bool catalog_load(int folder, Catalog *catalog, Error *error) {
    AUTO_CLOSE int fd = openat(folder, "catalog", O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT)
        return error_errno(error, "cannot open the catalog");
    // A missing file reads as the header alone.
    struct stat status = {.st_size = sizeof header};
    if (fd >= 0 && fstat(fd, &status) != 0)
        return error_errno(error, "cannot open the catalog");
    catalog->count = (size_t)status.st_size / sizeof header;
    catalog->capacity = catalog->count + 256;
    catalog->extents = memory_resize(NULL, catalog->capacity, sizeof header);
    catalog->extents[0] = fd < 0 ? header : (Extent){0};
    for (size_t done = 0; fd >= 0 && done < (size_t)status.st_size;) {
        ssize_t count = read(fd, (char *)catalog->extents + done, (size_t)status.st_size - done);
        if (count <= 0)
            return error_errno(error, "cannot read the catalog");
        done += (size_t)count;
    }
    if (status.st_size % sizeof header || !hash_equal(&catalog->extents[0].hash, &header.hash))
        return error_set(error, "the catalog is damaged, or from a newer sandvault");
    catalog->has_lost = catalog->extents[0].marked;
    build_table(catalog);
    return true;
}

bool catalog_save(int folder, Catalog *catalog, Error *error) {
    size_t kept = 1;
    for (size_t i = 1; i < catalog->count; i++)
        if (catalog->extents[i].pack)
            catalog->extents[kept++] = catalog->extents[i];
    if (kept < catalog->count) {
        catalog->count = kept;
        build_table(catalog);
    }
    catalog->extents[0].marked = catalog->has_lost;
    bool saved = file_replace(folder, "catalog", catalog->extents, kept * sizeof header, 0600, error);
    catalog->dirty = !saved;
    return saved;
}

Extent *catalog_find(const Catalog *catalog, const Hash *hash) {
    uint32_t slot = *find_slot(catalog, hash);
    return slot && catalog->extents[slot - 1].pack ? &catalog->extents[slot - 1] : NULL;
}

void catalog_put(Catalog *catalog, const Extent *extent) {
    if (catalog->count == catalog->capacity && !*find_slot(catalog, &extent->hash)) {
        catalog->capacity *= 2;
        catalog->extents = memory_resize(catalog->extents, catalog->capacity, sizeof *extent);
        build_table(catalog);
    }
    uint32_t *slot = find_slot(catalog, &extent->hash);
    if (!*slot)
        *slot = (uint32_t)++catalog->count;
    catalog->extents[*slot - 1] = *extent;
    catalog->dirty = true;
}

void catalog_free(Catalog *catalog) {
    free(catalog->extents);
    free(catalog->slots);
    *catalog = (Catalog){0};
}
