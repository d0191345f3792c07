// The input as a write-ahead log, over a database of the same bytes. A second run mends its checksums first, which no
// mutation would get right.
#include <string.h>

#include "cli/snapshot/sqlite_wal.h"
#include "tests/fuzz/fuzz.h"

enum { HEADER_BYTES = 32, FRAME_HEADER_BYTES = 24, PAGE_BYTES = 512 };

static void add(uint32_t sums[2], const char *bytes, size_t size) {
    for (size_t at = 0; at < size; at += 8) {
        uint32_t words[2];
        memcpy(words, bytes + at, sizeof words);
        sums[0] += words[0] + sums[1];
        sums[1] += words[1] + sums[0];
    }
}

static void put(const uint32_t sums[2], char *place) {
    uint32_t swapped[] = {__builtin_bswap32(sums[0]), __builtin_bswap32(sums[1])};
    memcpy(place, swapped, sizeof swapped);
}

static void mend(Buffer *log) {
    static const char start[] = {0x37, 0x7f, 0x06, (char)0x82, 0, 0x2d, (char)0xe2, 0x18, 0, 0, PAGE_BYTES >> 8, 0};
    uint32_t sums[2] = {0};
    memcpy(log->data, start, sizeof start);
    add(sums, log->data, 24);
    put(sums, log->data + 24);
    size_t frame_bytes = FRAME_HEADER_BYTES + PAGE_BYTES;
    for (char *frame = log->data + HEADER_BYTES; frame + frame_bytes <= log->data + log->length; frame += frame_bytes) {
        memcpy(frame + 8, log->data + 16, 8);
        add(sums, frame, 8);
        add(sums, frame + FRAME_HEADER_BYTES, PAGE_BYTES);
        put(sums, frame + 16);
    }
}

static void replay(const Buffer *log) {
    AUTO_BUFFER Buffer database = {0};
    buffer_append(&database, log->data, log->length);
    sqlite_wal_replay(log, &database);
    fuzz_require(database.length <= 2 * log->length + (1 << 16));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < HEADER_BYTES)
        return 0;
    AUTO_BUFFER Buffer log = {0};
    buffer_append(&log, data, size);
    replay(&log);
    mend(&log);
    replay(&log);
    return 0;
}
