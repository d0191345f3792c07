#include "cli/snapshot/sqlite_wal.h"

#include <stdint.h>
#include <string.h>

// See "The Write-Ahead Log" in SQLite's description of its file format. A header is followed by frames, each of which
// is a small header and one page. Numbers are of 32 bits, and big-endian.
enum {
    MAGIC = 0x377f0682, // its lowest bit is set if the checksums read the data as big-endian
    HEADER_PAGE_SIZE = 8,
    HEADER_SALT = 16,
    HEADER_CHECKSUM = 24,
    HEADER_BYTES = 32,
    FRAME_PAGE_COUNT = 4, // the size of the database after a commit; 0 in every other frame
    FRAME_SALT = 8,
    FRAME_CHECKSUM = 16,
    FRAME_HEADER_BYTES = 24,
    SALT_BYTES = 8,
    MIN_PAGE_BYTES = 512,
    MAX_PAGE_BYTES = 65536,
};

// It runs on from the header through every frame.
typedef struct {
    uint32_t first, second;
    bool is_big_endian;
} Checksum;

// The frames that count.
typedef struct {
    size_t page_bytes, page_count;
    size_t end; // 0 if there are none
} Committed;

static uint32_t read_number(const char *bytes) {
    const unsigned char *at = (const unsigned char *)bytes;
    return (uint32_t)at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3];
}

static uint32_t read_word(const Checksum *checksum, const char *bytes) {
    uint32_t word = read_number(bytes);
    return checksum->is_big_endian ? word : __builtin_bswap32(word);
}

static void checksum_add(Checksum *checksum, const char *bytes, size_t size) {
    for (size_t at = 0; at < size; at += 8) {
        checksum->first += read_word(checksum, bytes + at) + checksum->second;
        checksum->second += read_word(checksum, bytes + at + 4) + checksum->first;
    }
}

static bool checksum_is(const Checksum *checksum, const char *stated) {
    return checksum->first == read_number(stated) && checksum->second == read_number(stated + 4);
}

static Committed find_committed(const Buffer *log) {
    Committed committed = {0};
    if (log->length < HEADER_BYTES || (read_number(log->data) & ~1U) != MAGIC)
        return committed;
    size_t page_bytes = read_number(log->data + HEADER_PAGE_SIZE);
    if (page_bytes < MIN_PAGE_BYTES || page_bytes > MAX_PAGE_BYTES || (page_bytes & (page_bytes - 1)))
        return committed;
    Checksum checksum = {.is_big_endian = read_number(log->data) & 1};
    checksum_add(&checksum, log->data, HEADER_CHECKSUM);
    if (!checksum_is(&checksum, log->data + HEADER_CHECKSUM))
        return committed;
    size_t frame_bytes = FRAME_HEADER_BYTES + page_bytes;
    for (size_t at = HEADER_BYTES; at + frame_bytes <= log->length; at += frame_bytes) {
        const char *frame = log->data + at;
        // A log is written over from its start, and a frame with another salt is left from an earlier round.
        if (read_number(frame) == 0 || memcmp(frame + FRAME_SALT, log->data + HEADER_SALT, SALT_BYTES) != 0)
            break;
        checksum_add(&checksum, frame, FRAME_SALT);
        checksum_add(&checksum, frame + FRAME_HEADER_BYTES, page_bytes);
        if (!checksum_is(&checksum, frame + FRAME_CHECKSUM))
            break;
        if (read_number(frame + FRAME_PAGE_COUNT))
            committed = (Committed){page_bytes, read_number(frame + FRAME_PAGE_COUNT), at + frame_bytes};
    }
    return committed;
}

bool sqlite_wal_replay(const Buffer *log, Buffer *database) {
    Committed committed = find_committed(log);
    if (committed.end == 0)
        return true;
    uint64_t size = (uint64_t)committed.page_count * committed.page_bytes;
    if (size > SQLITE_MAX_BYTES || size > database->length + log->length + MAX_PAGE_BYTES)
        return false;
    static const char zeroes[MIN_PAGE_BYTES];
    while (database->length < size)
        buffer_append(database, zeroes, sizeof zeroes);
    database->length = size;
    for (size_t at = HEADER_BYTES; at < committed.end; at += FRAME_HEADER_BYTES + committed.page_bytes) {
        size_t page = read_number(log->data + at);
        if (page <= committed.page_count)
            memcpy(database->data + (page - 1) * committed.page_bytes, log->data + at + FRAME_HEADER_BYTES,
                   committed.page_bytes);
    }
    return true;
}
