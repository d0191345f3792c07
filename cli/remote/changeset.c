#include "cli/remote/changeset.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "lib/base/descriptor.h"
#include "lib/proto/wire.h"

enum { CHANGESET_VERSION = 1, SMALL_BYTES = 1 << 18 };

static bool is_sound(const Entry *entry, const char *contents) {
    if (entry->kind == ENTRY_LINK)
        return entry->size > 0 && entry->size < PATH_MAX && !memchr(contents, '\0', entry->size);
    return entry->kind == ENTRY_FILE || (entry->size == 0 && (entry->kind != ENTRY_ABSENT || entry->mode == 0));
}

bool changeset_parse(const void *bytes, size_t size, ChangesetVisitor *visit, void *context, Error *error) {
    Message view = {.body = {(char *)bytes, size}};
    view.malformed = wire_get_number(&view, UINT64_MAX) != CHANGESET_VERSION;
    for (size_t count = 1; wire_has_more(&view); count++) {
        if (count > CHANGESET_MAX_CHANGES)
            return error_set(error, "the changes are over the limit of %d files", CHANGESET_MAX_CHANGES);
        const char *path = wire_get_text(&view);
        Entry entry = {.kind = (uint8_t)wire_get_number(&view, ENTRY_FOLDER)};
        entry.mode = (uint16_t)wire_get_number(&view, 07777);
        size_t length = 0;
        const void *contents = wire_get_bytes(&view, &length);
        entry.size = length;
        view.malformed |= !is_sound(&entry, contents);
        if (!view.malformed && !visit(path, &entry, contents, context, error))
            return false;
    }
    return !view.malformed || error_set(error, "the changes are malformed");
}

int changeset_create(Error *error) {
    AUTO_CLOSE int folder = caller_open_state("link", error);
    if (folder < 0)
        return -1;
    AUTO_FREE char *name = string_format("parcel-%08x%08x", randombytes_random(), randombytes_random());
    int fd = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        error_errno(error, "cannot write in %s", caller_state_folder());
    unlinkat(folder, name, 0);
    return fd;
}

static bool flush(Message *fields, int changeset, Error *error) {
    bool written = descriptor_write_all(changeset, fields->body.data, fields->body.length) ||
                   error_errno(error, "cannot write in %s", caller_state_folder());
    buffer_consume(&fields->body, fields->body.length);
    return written;
}

static bool pack_one(ObjectStore *store, const Change *change, Message *fields, int changeset, Error *error) {
    const Entry *entry = &change->after;
    bool has_contents = entry->kind == ENTRY_FILE || entry->kind == ENTRY_LINK;
    wire_put_text(fields, change->path);
    wire_put_number(fields, entry->kind);
    wire_put_number(fields, entry->mode);
    if (has_contents && entry->size > SMALL_BYTES) {
        wire_put_number(fields, entry->size);
        return flush(fields, changeset, error) && objects_copy_out(store, &entry->hash, changeset, error);
    }
    AUTO_BUFFER Buffer contents = {0};
    if (has_contents && !objects_get(store, &entry->hash, SMALL_BYTES, &contents, error))
        return false;
    wire_put_bytes(fields, contents.data, contents.length);
    return fields->body.length < SMALL_BYTES || flush(fields, changeset, error);
}

bool changeset_pack(ObjectStore *store, const ChangeList *changes, int changeset, Error *error) {
    AUTO_MESSAGE Message fields = {0};
    wire_put_number(&fields, CHANGESET_VERSION);
    for (size_t i = 0; i < changes->count; i++)
        if (!pack_one(store, &changes->items[i], &fields, changeset, error))
            return error_wrap(error, "%s", changes->items[i].path);
    return flush(&fields, changeset, error);
}

typedef struct {
    ObjectStore *store;
    ChangeList *changes;
} Unpacking;

static bool unpack_one(const char *path, Entry *entry, const void *contents, void *context, Error *error) {
    const Unpacking *unpacking = context;
    if (!objects_put(unpacking->store, NULL, contents, entry->size, &entry->hash, error))
        return false;
    changes_add(unpacking->changes, path, NULL, entry);
    return true;
}

bool changeset_unpack(int changeset, ObjectStore *store, ChangeList *changes, Error *error) {
    struct stat status;
    void *bytes = fstat(changeset, &status) == 0
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, changeset, 0)
                      : MAP_FAILED;
    if (bytes == MAP_FAILED)
        return error_errno(error, "cannot read the changes");
    bool unpacked = changeset_parse(bytes, (size_t)status.st_size, unpack_one, &(Unpacking){store, changes}, error);
    munmap(bytes, (size_t)status.st_size);
    return unpacked;
}
