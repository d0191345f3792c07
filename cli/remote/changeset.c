#include "cli/remote/changeset.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "lib/base/descriptor.h"
#include "lib/proto/wire.h"

enum {
    CHANGESET_VERSION = 1,
    BUFFERED_BYTES = 1 << 18, // a larger file is copied straight from the store
};

static bool is_well_formed(const Entry *entry, const char *contents) {
    switch (entry->kind) {
    case ENTRY_FILE:
        return true;
    case ENTRY_LINK:
        return entry->size > 0 && entry->size < PATH_MAX && !memchr(contents, '\0', entry->size);
    case ENTRY_ABSENT:
        return entry->size == 0 && entry->mode == 0;
    default:
        return entry->size == 0;
    }
}

bool changeset_parse(const void *bytes, size_t size, ChangesetVisitor *visit, void *context, Error *error) {
    // The message only borrows the bytes.
    Message fields = {.body = {.data = (char *)bytes, .length = size}};
    if (wire_get_number(&fields, UINT64_MAX) != CHANGESET_VERSION)
        fields.malformed = true;
    for (size_t count = 1; wire_has_more(&fields); count++) {
        if (count > CHANGESET_MAX_CHANGES)
            return error_set(error, "the changes are over the limit of %d files", CHANGESET_MAX_CHANGES);
        const char *path = wire_get_text(&fields);
        Entry entry = {0};
        entry.kind = (uint8_t)wire_get_number(&fields, ENTRY_FOLDER);
        entry.mode = (uint16_t)wire_get_number(&fields, 07777);
        size_t length = 0;
        const void *contents = wire_get_bytes(&fields, &length);
        entry.size = length;
        if (!is_well_formed(&entry, contents))
            fields.malformed = true;
        if (fields.malformed)
            break;
        if (!visit(path, &entry, contents, context, error))
            return false;
    }
    if (fields.malformed)
        return error_set(error, "the changes are malformed");
    return true;
}

int changeset_create(Error *error) {
    AUTO_CLOSE int folder = caller_open_state("link", error);
    if (folder < 0)
        return -1;
    AUTO_FREE char *name = string_format("changeset-%08x%08x", randombytes_random(), randombytes_random());
    int fd = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        error_errno(error, "cannot write in %s", caller_state_folder());
        return -1;
    }
    // With no name, it is gone as soon as it is closed, even by a crash.
    unlinkat(folder, name, 0);
    return fd;
}

static bool flush(Message *fields, int changeset, Error *error) {
    if (!descriptor_write_all(changeset, fields->body.data, fields->body.length))
        return error_errno(error, "cannot write in %s", caller_state_folder());
    buffer_consume(&fields->body, fields->body.length);
    return true;
}

static bool pack_change(ObjectStore *store, const Change *change, Message *fields, int changeset, Error *error) {
    const Entry *entry = &change->after;
    bool has_contents = entry->kind == ENTRY_FILE || entry->kind == ENTRY_LINK;
    wire_put_text(fields, change->path);
    wire_put_number(fields, entry->kind);
    wire_put_number(fields, entry->mode);
    if (has_contents && entry->size > BUFFERED_BYTES) {
        // A length and then the bytes, which is what wire_put_bytes would write.
        wire_put_number(fields, entry->size);
        if (!flush(fields, changeset, error))
            return false;
        return objects_copy_out(store, &entry->hash, changeset, error);
    }
    AUTO_BUFFER Buffer contents = {0};
    if (has_contents && !objects_get(store, &entry->hash, BUFFERED_BYTES, &contents, error))
        return false;
    wire_put_bytes(fields, contents.data, contents.length);
    if (fields->body.length < BUFFERED_BYTES)
        return true;
    return flush(fields, changeset, error);
}

bool changeset_pack(ObjectStore *store, const ChangeList *changes, int changeset, Error *error) {
    AUTO_MESSAGE Message fields = {0};
    wire_put_number(&fields, CHANGESET_VERSION);
    for (size_t i = 0; i < changes->count; i++)
        if (!pack_change(store, &changes->items[i], &fields, changeset, error))
            return error_wrap(error, "%s", changes->items[i].path);
    return flush(&fields, changeset, error);
}

typedef struct {
    ObjectStore *store;
    ChangeList *changes;
} Unpacker;

static bool unpack_change(const char *path, Entry *entry, const void *contents, void *context, Error *error) {
    const Unpacker *unpacker = context;
    if (!objects_put(unpacker->store, NULL, contents, entry->size, &entry->hash, error))
        return false;
    changes_add(unpacker->changes, path, NULL, entry);
    return true;
}

bool changeset_unpack(int changeset, ObjectStore *store, ChangeList *changes, Error *error) {
    struct stat status;
    if (fstat(changeset, &status) != 0)
        return error_errno(error, "cannot examine the changes");
    size_t size = (size_t)status.st_size;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, changeset, 0);
    if (bytes == MAP_FAILED)
        return error_errno(error, "cannot read the changes");
    Unpacker unpacker = {.store = store, .changes = changes};
    bool unpacked = changeset_parse(bytes, size, unpack_change, &unpacker, error);
    munmap(bytes, size);
    return unpacked;
}
