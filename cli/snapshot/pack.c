#include "cli/snapshot/pack.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/fs/holes.h"
#include "cli/fs/native.h"
#include "lib/base/descriptor.h"

enum { NAME_BYTES = 12 };

static const char *name_of(uint32_t pack, char name[NAME_BYTES]) {
    snprintf(name, NAME_BYTES, "%u", pack);
    return name;
}

int pack_open(int packs, uint32_t pack, int flags) {
    return openat(packs, name_of(pack, (char[NAME_BYTES]){0}), flags | O_CLOEXEC, 0600);
}

bool pack_clone(int packs, uint32_t pack, int source) {
    return native_clone(source, packs, name_of(pack, (char[NAME_BYTES]){0}));
}

void pack_remove(int packs, uint32_t pack) {
    unlinkat(packs, name_of(pack, (char[NAME_BYTES]){0}), 0);
}

bool pack_make_room(int packs, _Atomic uint32_t *next_pack, PackWriter *writer, Extent *extent) {
    if (!writer->pack || writer->offset >= PACK_FULL_BYTES) {
        if (writer->pack)
            descriptor_close(&writer->fd);
        writer->pack = (*next_pack)++;
        writer->fd = pack_open(packs, writer->pack, O_WRONLY | O_CREAT | O_TRUNC);
        writer->offset = 0;
    }
    extent->pack = writer->pack;
    extent->offset = writer->offset;
    writer->offset += extent->size;
    return writer->fd >= 0;
}

void pack_writer_close(PackWriter *writer) {
    if (writer->pack)
        descriptor_close(&writer->fd);
    buffer_free(&writer->scratch);
    *writer = (PackWriter){0};
}

bool pack_read(int source, Extent *extent, int target, Buffer *contents, Error *error) {
    AUTO_FREE char *chunk = NULL;
    if (!contents)
        chunk = memory_resize(NULL, 1 + (extent->size < PACK_CHUNK_BYTES ? extent->size : PACK_CHUNK_BYTES), 1);
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, HASH_BYTES);
    uint64_t done = 0;
    // A file with holes has a pack of its own, and so starts at 0.
    Run run = {.end = target >= 0 && extent->offset == 0 ? 0 : UINT64_MAX};
    while (done < extent->size) {
        size_t wanted = extent->size - done < PACK_CHUNK_BYTES ? extent->size - done : PACK_CHUNK_BYTES;
        wanted = holes_limit(source, &run, extent->offset + done, wanted);
        char *bytes = contents ? buffer_reserve(contents, wanted) : chunk;
        ssize_t count = pread(source, bytes, wanted, (off_t)(extent->offset + done));
        if (count < 0)
            return error_errno(error, "cannot read");
        crypto_generichash_update(&state, (const unsigned char *)bytes, (size_t)count);
        if (contents)
            buffer_commit(contents, (size_t)count);
        if (count == 0)
            break;
        if (target >= 0 && !holes_write(target, &run, bytes, (size_t)count))
            return error_errno(error, "cannot write");
        done += (uint64_t)count;
    }
    extent->size = done;
    extent->hash = (Hash){0};
    if (done)
        crypto_generichash_final(&state, extent->hash.bytes, HASH_BYTES);
    return true;
}
