#include "cli/git/reftable.h"

#include <string.h>

#include "lib/base/text.h"

enum { HEADER_BYTES = 24, HASH_NAME_BYTES = 4, POSITIONS_BYTES = 40, CHECKSUM_BYTES = 4, MAX_BLOCK_BYTES = 0xffffff };
enum { VALUE_DELETION, VALUE_ID, VALUE_PEELED_ID, VALUE_SYMBOLIC };
enum { MAX_NAME_BYTES = 4096 };

typedef struct {
    const unsigned char *bytes;
    size_t at, end; // `end` is that of the records of the block at hand
    bool is_malformed;
    size_t id_bytes;
    const char *prefix;
    json_t *refs;
    json_t *blocks;                // the set of the offsets of the blocks that have been read
    char name[MAX_NAME_BYTES + 1]; // of the latest record
} Reader;

static uint64_t number_at(const unsigned char *bytes, size_t size) {
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}

// NULL if the block does not hold that many more.
static const unsigned char *take(Reader *reader, uint64_t size) {
    reader->is_malformed |= size > reader->end - reader->at;
    if (reader->is_malformed)
        return NULL;
    reader->at += size;
    return reader->bytes + reader->at - size;
}

static uint64_t take_varint(Reader *reader) {
    uint64_t number = 0;
    for (const unsigned char *byte; (byte = take(reader, 1)); number = (number + 1) << 7) {
        number |= *byte & 0x7f;
        if (*byte < 0x80)
            break;
    }
    return number;
}

static bool has_read_block(const Reader *reader, uint64_t offset) {
    return json_object_getn(reader->blocks, (const char *)&offset, sizeof offset);
}

static void read_value(Reader *reader, unsigned type) {
    take_varint(reader); // its update index
    reader->is_malformed |= type > VALUE_SYMBOLIC;
    uint64_t size = type == VALUE_SYMBOLIC ? take_varint(reader) : type * reader->id_bytes;
    const unsigned char *value = take(reader, size);
    if (!value || !text_starts_with(reader->name, reader->prefix))
        return;
    if (type == VALUE_DELETION) {
        json_object_del(reader->refs, reader->name);
        return;
    }
    AUTO_BUFFER Buffer text = {0};
    if (type == VALUE_SYMBOLIC)
        text_append(&text, GIT_SYMBOLIC "%.*s", (int)size, value);
    for (size_t i = 0; type != VALUE_SYMBOLIC && i < reader->id_bytes; i++)
        text_append(&text, "%02x", value[i]);
    git_refs_set(reader->refs, reader->name, text.data);
    reader->is_malformed |= json_object_size(reader->refs) > GIT_REFS_MAX_COUNT;
}

// A name is stored as the number of bytes that it shares with the one before, and then the rest.
static bool read_record(Reader *reader, bool is_index, bool is_restart) {
    uint64_t shared = take_varint(reader);
    uint64_t size_and_type = take_varint(reader);
    uint64_t size = size_and_type >> 3;
    const unsigned char *rest = take(reader, size);
    if (!rest || shared > (is_restart ? 0 : strlen(reader->name)) || shared + size > MAX_NAME_BYTES)
        return false;
    if (memchr(rest, '\0', size))
        return false;
    // Out of order, a ref could escape a later table's deletion.
    if (!is_index && strncmp((const char *)rest, reader->name + shared, size) <= 0)
        return false;
    memcpy(reader->name + shared, rest, size);
    reader->name[shared + size] = '\0';
    if (is_index)
        return has_read_block(reader, take_varint(reader));
    read_value(reader, size_and_type & 7);
    return !reader->is_malformed;
}

// A block ends with the offsets at which git may begin to read. Each must be that of a record, or it could hide one.
static bool read_block(Reader *reader, uint64_t start, size_t heading, size_t length) {
    if (start + length < heading + 4 + 2)
        return false;
    size_t count = number_at(reader->bytes + start + length - 2, 2);
    reader->at = heading + 4;
    if (reader->at + 3 * count + 2 > start + length)
        return false;
    reader->end = start + length - 2 - 3 * count;
    size_t restart = 0;
    for (bool is_first = true; reader->at < reader->end; is_first = false) {
        bool is_restart =
            restart < count && start + number_at(reader->bytes + reader->end + 3 * restart, 3) == reader->at;
        restart += is_restart;
        if (!read_record(reader, reader->bytes[heading] == 'i', is_restart || is_first))
            return false;
    }
    json_object_setn_new_nocheck(reader->blocks, (const char *)&start, sizeof start, json_true());
    return restart == count;
}

bool git_reftable_read(const Buffer *table, const char *prefix, json_t *refs, uint64_t *newest) {
    const unsigned char *bytes = (const unsigned char *)buffer_text(table);
    if (!text_starts_with(buffer_text(table), "REFT") || (bytes[4] != 1 && bytes[4] != 2))
        return false;
    size_t header = HEADER_BYTES + (bytes[4] == 2 ? HASH_NAME_BYTES : 0);
    if (table->length < 2 * header + POSITIONS_BYTES + CHECKSUM_BYTES)
        return false;
    size_t footer = table->length - header - POSITIONS_BYTES - CHECKSUM_BYTES;
    size_t block_size = number_at(bytes + 5, 3);
    if (number_at(bytes + 16, 8) > *newest)
        *newest = number_at(bytes + 16, 8);
    bool is_sha256 = header > HEADER_BYTES && memcmp(bytes + HEADER_BYTES, "s256", HASH_NAME_BYTES) == 0;
    AUTO_JSON *blocks = json_object();
    Reader reader = {.bytes = bytes,
                     .id_bytes = is_sha256 ? GIT_SHA256_BYTES : GIT_SHA1_BYTES,
                     .prefix = prefix,
                     .refs = refs,
                     .blocks = blocks};
    // The blocks of refs come first, and then their index. The first block includes the file's header.
    for (size_t start = 0, heading = header; heading < footer && (bytes[heading] == 'r' || bytes[heading] == 'i');
         heading = start) {
        size_t length = number_at(bytes + heading + 1, 3);
        if (length > footer - start || (block_size && length > block_size))
            return false;
        if (!read_block(&reader, start, heading, length))
            return false;
        bool is_padded = block_size && bytes[start + length] == 0;
        start += is_padded ? block_size : length;
    }
    uint64_t index = number_at(bytes + footer + header, 8);
    return index == 0 || has_read_block(&reader, index);
}

static void append_number(Buffer *table, uint64_t number, size_t size) {
    while (size-- > 0)
        buffer_append(table, &(unsigned char){(unsigned char)(number >> 8 * size)}, 1);
}

static void append_varint(Buffer *table, uint64_t number) {
    unsigned char bytes[10];
    size_t at = sizeof bytes - 1;
    bytes[at] = number & 0x7f;
    while (number >>= 7)
        bytes[--at] = 0x80 | (--number & 0x7f);
    buffer_append(table, bytes + at, sizeof bytes - at);
}

static uint32_t crc32_of(const Buffer *bytes) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < bytes->length; i++) {
        crc ^= (unsigned char)bytes->data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
    return ~crc;
}

bool git_reftable_write_deletions(const StringList *names, size_t id_bytes, uint64_t update_index, Buffer *table) {
    // The footer starts with a copy of the header. A block size of 0 means that blocks are not padded.
    AUTO_BUFFER Buffer footer = {0};
    buffer_append_text(&footer, id_bytes == GIT_SHA256_BYTES ? "REFT\2" : "REFT\1");
    append_number(&footer, 0, 3);
    append_number(&footer, update_index, 8);
    append_number(&footer, update_index, 8);
    buffer_append_text(&footer, id_bytes == GIT_SHA256_BYTES ? "s256" : "");
    AUTO_BUFFER Buffer records = {0};
    for (size_t i = 0; i < names->count; i++) {
        append_varint(&records, 0);
        append_varint(&records, strlen(names->items[i]) << 3 | VALUE_DELETION);
        buffer_append_text(&records, names->items[i]);
        append_varint(&records, 0);
    }
    // The only offset at which git may begin to read is the first record's.
    append_number(&records, footer.length + 4, 3);
    append_number(&records, 1, 2);
    size_t length = footer.length + 4 + records.length;
    buffer_append(table, footer.data, footer.length);
    buffer_append_text(table, "r");
    append_number(table, length, 3);
    buffer_append(table, records.data, records.length);
    buffer_append(&footer, (char[POSITIONS_BYTES]){0}, POSITIONS_BYTES);
    append_number(&footer, crc32_of(&footer), CHECKSUM_BYTES);
    buffer_append(table, footer.data, footer.length);
    return length <= MAX_BLOCK_BYTES;
}
