#include "cli/git/index.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/file.h"

enum {
    HEADER_BYTES = 12,
    MODIFIED_OFFSET = 8, // in an entry's status
    MODE_OFFSET = 24,
    FLAG_ASSUME_UNCHANGED = 0x8000,
    FLAG_EXTENDED = 0x4000,
    STAGE_SHIFT = 12,
    LENGTH_MASK = 0xfff, // a longer path states this length too
    EXTENDED_SKIP_WORKTREE = 0x4000,
    EXTENDED_INTENT_TO_ADD = 0x2000,
    EXTENSION_HEADER_BYTES = 8,
};

// Bytes that are still to be read. Reading past the end gives zeros and sets `has_failed`.
typedef struct {
    const unsigned char *at;
    size_t left;
    bool has_failed;
} Reader;

// One file: a whole index, or either part of a split one.
typedef struct {
    const unsigned char *start;
    size_t id_bytes, path_bytes;
    uint32_t version;
    GitIndex index;
    uint32_t *offsets; // where each entry starts; 0 for one whose path is told from the previous one's
    Reader link;       // the extension of a split index; `at` is NULL if there is none
} IndexFile;

static void index_file_free(IndexFile *file) {
    git_index_free(&file->index);
    free(file->offsets);
}

static Reader take(Reader *reader, size_t size) {
    if (size > reader->left) {
        *reader = (Reader){.at = reader->at, .has_failed = true};
        return *reader;
    }
    Reader part = {.at = reader->at, .left = size};
    reader->at += size;
    reader->left -= size;
    return part;
}

static uint64_t take_number(Reader *reader, size_t size) {
    Reader part = take(reader, size);
    uint64_t number = 0;
    for (size_t i = 0; i < part.left; i++)
        number = number << 8 | part.at[i];
    return number;
}

// Seven bits to a byte, and one is added at each further byte so that no number has two spellings.
static uint64_t take_varint(Reader *reader) {
    uint64_t byte = take_number(reader, 1);
    uint64_t number = byte & 0x7f;
    while (byte & 0x80 && number < GIT_INDEX_MAX_BYTES) {
        byte = take_number(reader, 1);
        number = (number + 1) << 7 | (byte & 0x7f);
    }
    return number;
}

static void take_id(Reader *reader, size_t id_bytes, char id[GIT_ID_TEXT_BYTES]) {
    Reader part = take(reader, id_bytes);
    sodium_bin2hex(id, GIT_ID_TEXT_BYTES, part.at, part.left);
}

// Version 4 says how much to cut from the end of the previous path, and what to add. `kept` gets what is left of it.
static char *take_path(IndexFile *file, Reader *reader, const char *previous, size_t *kept) {
    if (file->version == 4) {
        uint64_t cut = take_varint(reader);
        if (cut > strlen(previous))
            return NULL;
        *kept = strlen(previous) - cut;
    }
    Reader rest = take(reader, strnlen((const char *)reader->at, reader->left) + 1);
    file->path_bytes += *kept + rest.left;
    if (rest.has_failed || file->path_bytes > GIT_INDEX_MAX_BYTES)
        return NULL;
    char *path = memory_resize(NULL, *kept + rest.left, 1);
    memcpy(path, previous, *kept);
    memcpy(path + *kept, rest.at, rest.left);
    return path;
}

static bool take_entry(IndexFile *file, Reader *reader) {
    size_t number = file->index.count;
    GitIndexEntry *entry = &file->index.entries[number];
    const unsigned char *start = reader->at;
    Reader status = take(reader, GIT_INDEX_STATUS_BYTES);
    memcpy(entry->status, status.at, status.left);
    take(&status, MODE_OFFSET);
    entry->mode = (uint32_t)take_number(&status, 4);
    take_id(reader, file->id_bytes, entry->id);
    uint64_t flags = take_number(reader, 2);
    uint64_t extended = flags & FLAG_EXTENDED ? take_number(reader, 2) : 0;
    if (extended & ~(uint64_t)(EXTENDED_SKIP_WORKTREE | EXTENDED_INTENT_TO_ADD))
        return false;
    entry->stage = flags >> STAGE_SHIFT & 3;
    entry->assume_unchanged = flags & FLAG_ASSUME_UNCHANGED;
    entry->skip_worktree = extended & EXTENDED_SKIP_WORKTREE;
    entry->intent_to_add = extended & EXTENDED_INTENT_TO_ADD;
    size_t kept = 0;
    entry->path = take_path(file, reader, number ? entry[-1].path : "", &kept);
    if (!entry->path)
        return false;
    file->index.count++;
    file->offsets[number] = kept ? 0 : (uint32_t)(start - file->start);
    // Before version 4, an entry is padded to a multiple of eight bytes.
    if (file->version < 4)
        take(reader, (8 - (size_t)(reader->at - start) % 8) % 8);
    size_t length = strlen(entry->path);
    return !reader->has_failed && (flags & LENGTH_MASK) == (length < LENGTH_MASK ? length : LENGTH_MASK);
}

// Git may read blocks of entries in parallel, from where this table says that they start. A false table would show it
// other entries than those that we saw.
static bool is_true_offset_table(const IndexFile *file, Reader table) {
    take_number(&table, 4);
    size_t next = 0;
    while (table.left) {
        uint64_t offset = take_number(&table, 4);
        if (next >= file->index.count || offset == 0 || offset != file->offsets[next])
            return false;
        next += take_number(&table, 4);
    }
    return !table.has_failed && next == file->index.count;
}

// Likewise, git looks at the end of the file for an extension that says where the others start.
static bool is_true_end_marker(const IndexFile *file, Reader extensions) {
    // It looks in the same place whatever the hash.
    size_t size = EXTENSION_HEADER_BYTES + 4 + GIT_SHA1_BYTES;
    const unsigned char *end = extensions.at + extensions.left;
    if ((size_t)(end - file->start) < size || memcmp(end - size, "EOIE", 4) != 0)
        return true;
    Reader marker = {.at = end - size + EXTENSION_HEADER_BYTES, .left = 4};
    return take_number(&marker, 4) == (uint64_t)(extensions.at - file->start);
}

static bool take_extensions(IndexFile *file, Reader *reader) {
    if (!is_true_end_marker(file, *reader))
        return false;
    while (reader->left) {
        const unsigned char *name = take(reader, 4).at;
        Reader contents = take(reader, take_number(reader, 4));
        if (reader->has_failed)
            return false;
        if (memcmp(name, "IEOT", 4) == 0 && !is_true_offset_table(file, contents))
            return false;
        if (memcmp(name, "link", 4) == 0)
            file->link = contents;
        else if (memcmp(name, "sdir", 4) == 0)
            file->index.is_sparse = true;
        else if (name[0] < 'A' || name[0] > 'Z') // only one that starts with a capital may be passed over
            return false;
    }
    return true;
}

static bool parse_file(const Buffer *bytes, size_t id_bytes, IndexFile *file) {
    if (bytes->length < HEADER_BYTES + id_bytes || bytes->length > GIT_INDEX_MAX_BYTES)
        return false;
    *file = (IndexFile){.start = (const unsigned char *)bytes->data, .id_bytes = id_bytes};
    Reader reader = {.at = file->start, .left = bytes->length - id_bytes};
    if (memcmp(take(&reader, 4).at, "DIRC", 4) != 0)
        return false;
    file->version = (uint32_t)take_number(&reader, 4);
    size_t count = take_number(&reader, 4);
    if (file->version < 2 || file->version > 4 || count > reader.left / (GIT_INDEX_STATUS_BYTES + id_bytes))
        return false;
    file->index.entries = memory_allocate(count + 1, sizeof *file->index.entries);
    file->offsets = memory_allocate(count + 1, sizeof *file->offsets);
    while (file->index.count < count)
        if (!take_entry(file, &reader))
            return false;
    return take_extensions(file, &reader);
}

// An EWAH bitmap is a series of markers. Each stands for a run of equal words, and counts the plain words after it.
static bool take_bitmap(Reader *reader, bool *bits, size_t count) {
    take_number(reader, 4);
    Reader words = take(reader, 8 * take_number(reader, 4));
    take_number(reader, 4);
    for (uint64_t at = 0; words.left;) {
        uint64_t marker = take_number(&words, 8);
        uint64_t run = 64 * (marker >> 1 & UINT32_MAX);
        if (marker & 1 && run) {
            if (at + run > count)
                return false;
            memset(bits + at, true, run);
        }
        at += run;
        for (uint64_t plain = marker >> 33; plain > 0 && !words.has_failed; plain--, at += 64) {
            for (uint64_t word = take_number(&words, 8), bit = at; word; word >>= 1, bit++) {
                if (bit >= count)
                    return false;
                bits[bit] = word & 1;
            }
        }
        if (at > UINT32_MAX)
            return false;
    }
    return !reader->has_failed && !words.has_failed;
}

static void move_entry(GitIndexEntry *entry, GitIndex *index) {
    index->entries[index->count++] = *entry;
    entry->path = NULL;
}

static int compare_entries(const void *first, const void *second) {
    return git_index_compare(first, second);
}

// A split index has two bitmaps over the shared one's entries: those deleted, and those replaced. Its own entries are
// the replacements, which have no paths, and then the additions.
static bool join(IndexFile *split, GitIndex *shared, GitIndex *index) {
    AUTO_FREE bool *deleted = memory_allocate(shared->count + 1, sizeof *deleted);
    AUTO_FREE bool *replaced = memory_allocate(shared->count + 1, sizeof *replaced);
    if (split->link.left) {
        if (!take_bitmap(&split->link, deleted, shared->count))
            return false;
        if (!take_bitmap(&split->link, replaced, shared->count))
            return false;
    }
    index->entries = memory_allocate(shared->count + split->index.count + 1, sizeof *index->entries);
    GitIndexEntry *next = split->index.entries, *end = next + split->index.count;
    for (size_t i = 0; i < shared->count; i++) {
        GitIndexEntry *entry = &shared->entries[i];
        if (replaced[i]) {
            if (next == end || next->path[0] || deleted[i])
                return false;
            char *path = entry->path;
            *entry = *next++;
            entry->path = path;
        }
        if (!deleted[i])
            move_entry(entry, index);
    }
    while (next < end)
        move_entry(next++, index);
    qsort(index->entries, index->count, sizeof *index->entries, compare_entries);
    return split->link.left == 0;
}

static bool is_in_order(const GitIndex *index) {
    for (size_t i = 0; i < index->count; i++) {
        const GitIndexEntry *entry = &index->entries[i];
        if (!entry->path[0] || (i > 0 && git_index_compare(entry - 1, entry) >= 0))
            return false;
    }
    return true;
}

static bool malformed(Error *error) {
    return error_set(error, "the index is malformed");
}

static bool load_and_join(IndexFile *split, const char *id, GitIndexLoader *load, void *context, GitIndex *index,
                          Error *error) {
    if (!load || split->link.has_failed)
        return malformed(error);
    AUTO_FREE char *name = string_format("sharedindex.%s", id);
    AUTO_BUFFER Buffer bytes = {0};
    if (!load(context, name, &bytes, error))
        return error_set(error, "the index needs %s, which cannot be read", name);
    AUTO(index_file_free) IndexFile shared = {0};
    if (!parse_file(&bytes, split->id_bytes, &shared) || shared.link.at)
        return malformed(error);
    index->is_sparse = split->index.is_sparse || shared.index.is_sparse;
    if (!join(split, &shared.index, index))
        return malformed(error);
    return true;
}

bool git_index_parse(const Buffer *bytes, size_t id_bytes, GitIndexLoader *load, void *context, GitIndex *index,
                     Error *error) {
    AUTO(index_file_free) IndexFile file = {0};
    if (!parse_file(bytes, id_bytes, &file))
        return malformed(error);
    char shared_id[GIT_ID_TEXT_BYTES] = "";
    if (file.link.at)
        take_id(&file.link, id_bytes, shared_id);
    // An ID of zeros says that there is no shared index.
    if (shared_id[strspn(shared_id, "0")] || file.link.has_failed) {
        if (!load_and_join(&file, shared_id, load, context, index, error))
            return false;
    } else {
        *index = file.index;
        file.index = (GitIndex){0};
    }
    if (!is_in_order(index))
        return malformed(error);
    return true;
}

static bool load_from_folder(void *folder, const char *name, Buffer *contents, Error *error) {
    return file_read(*(int *)folder, name, GIT_INDEX_MAX_BYTES, contents, error);
}

bool git_index_read(int folder, size_t id_bytes, GitIndex *index, Error *error) {
    AUTO_BUFFER Buffer bytes = {0};
    if (!load_from_folder(&folder, "index", &bytes, error))
        return error->code == ENOENT;
    return git_index_parse(&bytes, id_bytes, load_from_folder, &folder, index, error);
}

int git_index_compare(const GitIndexEntry *first, const GitIndexEntry *second) {
    int order = strcmp(first->path, second->path);
    return order ? order : first->stage - second->stage;
}

bool git_index_same_entry(const GitIndexEntry *first, const GitIndexEntry *second) {
    if (git_index_compare(first, second) != 0 || first->mode != second->mode || strcmp(first->id, second->id) != 0)
        return false;
    return first->assume_unchanged == second->assume_unchanged && first->skip_worktree == second->skip_worktree &&
           first->intent_to_add == second->intent_to_add;
}

bool git_index_same(const GitIndex *first, const GitIndex *second) {
    if (first->count != second->count)
        return false;
    for (size_t i = 0; i < first->count; i++)
        if (!git_index_same_entry(&first->entries[i], &second->entries[i]))
            return false;
    return true;
}

uint32_t git_index_modified(const GitIndexEntry *entry) {
    return (uint32_t)take_number(&(Reader){.at = entry->status + MODIFIED_OFFSET, .left = 4}, 4);
}

static void append_number(Buffer *bytes, size_t number, size_t size) {
    while (size-- > 0)
        buffer_append(bytes, &(unsigned char){(unsigned char)(number >> 8 * size)}, 1);
}

static void append_entry(const GitIndexEntry *entry, size_t id_bytes, Buffer *bytes) {
    size_t start = bytes->length;
    buffer_append(bytes, entry->status, MODE_OFFSET);
    append_number(bytes, entry->mode, 4);
    buffer_append(bytes, entry->status + MODE_OFFSET + 4, GIT_INDEX_STATUS_BYTES - MODE_OFFSET - 4);
    unsigned char id[GIT_SHA256_BYTES] = {0};
    sodium_hex2bin(id, sizeof id, entry->id, strlen(entry->id), NULL, NULL, NULL);
    buffer_append(bytes, id, id_bytes);
    size_t extended = entry->skip_worktree ? EXTENDED_SKIP_WORKTREE : 0;
    extended |= entry->intent_to_add ? EXTENDED_INTENT_TO_ADD : 0;
    size_t length = strlen(entry->path);
    size_t flags = (size_t)entry->stage << STAGE_SHIFT | (length < LENGTH_MASK ? length : LENGTH_MASK);
    flags |= entry->assume_unchanged ? FLAG_ASSUME_UNCHANGED : 0;
    flags |= extended ? FLAG_EXTENDED : 0;
    append_number(bytes, flags, 2);
    if (extended)
        append_number(bytes, extended, 2);
    buffer_append(bytes, entry->path, length);
    buffer_append(bytes, (char[8]){0}, 8 - (bytes->length - start) % 8);
}

void git_index_format(const GitIndex *index, size_t id_bytes, Buffer *bytes) {
    buffer_append_text(bytes, "DIRC");
    append_number(bytes, 3, 4);
    append_number(bytes, index->count, 4);
    for (size_t i = 0; i < index->count; i++)
        append_entry(&index->entries[i], id_bytes, bytes);
    if (index->is_sparse)
        buffer_append(bytes, "sdir\0\0\0\0", EXTENSION_HEADER_BYTES);
    buffer_append(bytes, (char[GIT_SHA256_BYTES]){0}, id_bytes);
}

void git_index_free(GitIndex *index) {
    for (size_t i = 0; i < index->count; i++)
        free(index->entries[i].path);
    free(index->entries);
    *index = (GitIndex){0};
}
