// Packs: numbered files in one folder, `packs`, that hold objects end to end and nothing else.
#pragma once

#include "cli/snapshot/catalog.h"
#include "lib/base/buffer.h"

enum {
    PACK_CHUNK_BYTES = 1 << 20, // a larger file, or one with holes, gets a pack of its own, which can be a clone
    PACK_FULL_BYTES = 64 << 20,
};

// A pack that is being filled. Each thread has its own: start it as {0}, and end it with pack_writer_close.
typedef struct {
    uint32_t pack;
    int fd;
    uint64_t offset;
    Buffer scratch;
} PackWriter;

int pack_open(int packs, uint32_t pack, int flags);
// False where the file system cannot.
bool pack_clone(int packs, uint32_t pack, int source);
void pack_remove(int packs, uint32_t pack);
// Gives `extent` its pack and offset, or sets errno. The caller then writes the object to writer->fd.
bool pack_make_room(int packs, _Atomic uint32_t *next_pack, PackWriter *writer, Extent *extent);
void pack_writer_close(PackWriter *writer);
// Reads what `extent` spans of `source`, or as much as there is, and sets its size and hash to what was read. The bytes
// go to `target` unless it is -1, and to `contents` unless it is NULL.
bool pack_read(int source, Extent *extent, int target, Buffer *contents, Error *error);
