// Takes the caller's settings from the CLI, and writes them in the home. A record for each group says which version of
// each file came last, so only what the caller has changed is sent again, and the account's own edits last until then.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/inside/guest/guest.h"
#include "lib/base/descriptor.h"
#include "lib/base/draft.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/proto/channel_protocol.h"

#define RECORDS GUEST_STATE "/carried"
// Follows the name of a file of the account's own that had to make way.
#define REPLACED_SUFFIX ".replaced"

enum { RECORD_VERSION = 1, MAX_RECORD_BYTES = 128 << 20 };

// The texts belong to a message.
typedef struct {
    const char *path, *version;
    uint64_t size, modified; // of the copy, as it was written; the time is 0 if the file was left out
    bool is_offered;         // this time too
} Entry;

typedef struct {
    Message stored;
    const char *digest;
    Entry *entries; // sorted by path
    size_t count;
} Record;

typedef struct {
    Entry entry;
    mode_t mode;
    bool keeps_edits;
} Offer;

static char *in_home(const char *path) {
    return path_join(guest_variable("HOME"), path);
}

static int compare_entries(const void *left, const void *right) {
    return strcmp(((const Entry *)left)->path, ((const Entry *)right)->path);
}

static void entry_put(Message *message, const Entry *entry) {
    wire_put_text(message, entry->path);
    wire_put_text(message, entry->version);
    wire_put_number(message, entry->size);
    wire_put_number(message, entry->modified);
}

// One that is missing or damaged is empty.
static void record_read(const char *path, Record *record) {
    Message *stored = &record->stored;
    file_read(AT_FDCWD, path, MAX_RECORD_BYTES, &stored->body, &(Error){0});
    wire_get_number(stored, RECORD_VERSION);
    record->digest = wire_get_text(stored);
    for (size_t capacity = 0; wire_has_more(stored); record->count++) {
        if (record->count == capacity) {
            capacity = 2 * capacity + 16;
            record->entries = memory_resize(record->entries, capacity, sizeof *record->entries);
        }
        Entry *entry = &record->entries[record->count];
        *entry = (Entry){.path = wire_get_text(stored)};
        entry->version = wire_get_text(stored);
        entry->size = wire_get_number(stored, UINT64_MAX);
        entry->modified = wire_get_number(stored, UINT64_MAX);
    }
    if (record->count)
        qsort(record->entries, record->count, sizeof *record->entries, compare_entries);
}

static void record_free(Record *record) {
    wire_free(&record->stored);
    free(record->entries);
}

typedef enum { COPY_MISSING, COPY_AS_WRITTEN, COPY_EDITED } CopyState;

static CopyState examine_copy(const Entry *entry) {
    AUTO_FREE char *path = in_home(entry->path);
    struct stat status;
    if (lstat(path, &status) != 0)
        return COPY_MISSING;
    bool is_same = (uint64_t)status.st_size == entry->size && (uint64_t)status.st_mtime == entry->modified;
    return is_same ? COPY_AS_WRITTEN : COPY_EDITED;
}

// For a file that this group has never brought. Another may have, and then gave it the same time.
static CopyState examine_unknown(const Entry *offered) {
    AUTO_FREE char *path = in_home(offered->path);
    struct stat status;
    if (lstat(path, &status) != 0)
        return COPY_MISSING;
    return (uint64_t)status.st_mtime == offered->modified ? COPY_AS_WRITTEN : COPY_EDITED;
}

static bool has_lost_a_copy(const Record *record) {
    for (const Entry *entry = record->entries; entry < record->entries + record->count; entry++)
        if (entry->modified != 0 && examine_copy(entry) == COPY_MISSING)
            return true;
    return false;
}

// Reads to the file's end whatever happens, and leaves the draft open unless the file is dropped. `failure` gets the
// errno of a write that failed.
static bool receive_contents(Draft *draft, uint64_t *size, int *failure, Error *error) {
    for (;;) {
        AUTO_MESSAGE Message chunk = {0};
        if (!channel_receive_from_cli(&chunk, error))
            return false;
        if (chunk.type != CARRIED_CHUNK) {
            draft_discard(draft);
            return true;
        }
        size_t length = 0;
        const void *bytes = wire_get_bytes(&chunk, &length);
        if (length == 0)
            return true;
        *size += length;
        if (!*failure && !descriptor_write_all(draft->fd, bytes, length))
            *failure = errno;
    }
}

// A link's target comes as a file's contents do.
static bool turn_into_link(Draft *draft) {
    AUTO_FREE char *name = string_copy(draft->name);
    AUTO_BUFFER Buffer target = {0};
    if (!file_read(AT_FDCWD, name, PATH_MAX, &target, &(Error){0}))
        return false;
    draft_discard(draft);
    return draft_create_symlink(draft, AT_FDCWD, name, buffer_text(&target));
}

// Sets errno when it returns false.
static bool put_in_place(Draft *draft, const char *path, const Offer *offer, CopyState state) {
    if (S_ISLNK(offer->mode) && !turn_into_link(draft))
        return false;
    struct timespec times[2] = {{.tv_nsec = UTIME_NOW}, {.tv_sec = (time_t)offer->entry.modified}};
    if (utimensat(AT_FDCWD, draft->name, times, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    AUTO_FREE char *replaced = string_format("%s" REPLACED_SUFFIX, path);
    if (state == COPY_EDITED && rename(path, replaced) != 0)
        return false;
    return draft_commit(draft, path);
}

// False only if the channel fails. `is_whole` is cleared if the file cannot be written.
static bool receive_file(Offer *offer, CopyState state, bool *is_whole, Error *error) {
    AUTO_FREE char *path = in_home(offer->entry.path);
    AUTO_FREE char *name = draft_unique_name(path);
    AUTO_DRAFT Draft draft = {0};
    seed_make_parents(path);
    int failure = draft_create(&draft, AT_FDCWD, name, (offer->mode & 0777) | 0600) ? 0 : errno;
    if (!receive_contents(&draft, &offer->entry.size, &failure, error))
        return false;
    if (!failure && !draft.name) {
        offer->entry.modified = 0;
        if (state == COPY_AS_WRITTEN)
            unlink(path);
        return true;
    }
    if (!failure && !put_in_place(&draft, path, offer, state))
        failure = errno;
    // Other files hold settings. This one holds the account's own logins, whose loss would be a riddle.
    if (!failure && state == COPY_EDITED && strcmp(offer->entry.path, ".netrc") == 0)
        guest_notice("the account's own ~/.netrc has made way for your registries' placeholders, and is kept as "
                     "~/.netrc" REPLACED_SUFFIX "; add its lines to the new file to use them");
    if (!failure)
        return true;
    if (*is_whole)
        guest_notice("some of your settings are missing inside: cannot write %s: %s", path, strerror(failure));
    *is_whole = false;
    offer->entry.version = "";
    return true;
}

static bool take_offer(Message *message, const Record *old, Message *entries, bool *is_whole, Error *error) {
    Offer offer = {.entry.path = wire_get_text(message)};
    offer.entry.version = wire_get_text(message);
    offer.mode = (mode_t)wire_get_number(message, S_IFLNK);
    offer.entry.modified = wire_get_number(message, INT64_MAX);
    offer.keeps_edits = wire_get_number(message, 1);
    if (!wire_finish(message, error))
        return false;
    Entry *known = old->count ? bsearch(&offer.entry, old->entries, old->count, sizeof *known, compare_entries) : NULL;
    if (known)
        known->is_offered = true;
    CopyState state = known ? examine_copy(known) : examine_unknown(&offer.entry);
    bool is_current = known && strcmp(known->version, offer.entry.version) == 0 && state != COPY_MISSING;
    bool is_wanted = !is_current && !(state == COPY_EDITED && offer.keeps_edits);
    AUTO_MESSAGE Message reply = {.type = WIRE_OK};
    wire_put_number(&reply, is_wanted);
    if (!channel_send_to_cli(&reply, error))
        return false;
    if (is_wanted && !receive_file(&offer, state, is_whole, error))
        return false;
    if (is_wanted || known)
        entry_put(entries, is_wanted ? &offer.entry : known);
    return true;
}

// What the caller no longer has goes, unless the account has made it its own.
static void remove_withdrawn(const Record *old) {
    for (const Entry *entry = old->entries; entry < old->entries + old->count; entry++) {
        if (entry->is_offered || examine_copy(entry) != COPY_AS_WRITTEN)
            continue;
        AUTO_FREE char *path = in_home(entry->path);
        unlink(path);
        // An agent would take a skill's empty folder for a broken skill.
        while (path_go_up(path) && rmdir(path) == 0)
            continue;
    }
}

static void record_write(const char *path, const char *digest, const Message *entries) {
    AUTO_MESSAGE Message stored = {0};
    wire_put_number(&stored, RECORD_VERSION);
    wire_put_text(&stored, digest);
    buffer_append(&stored.body, entries->body.data, entries->body.length);
    // If this fails, the files come again next time.
    seed_file_write(path, 0600, &stored.body, &(Error){0});
}

bool carried_update(const char *group, const char *digest, Error *error) {
    AUTO_FREE char *path = string_format("%s/" RECORDS "/%s", guest_variable("HOME"), group);
    AUTO(record_free) Record old = {0};
    record_read(path, &old);
    if (strcmp(old.digest, digest) == 0 && !has_lost_a_copy(&old))
        return true;
    AUTO_MESSAGE Message message = {.type = CHANNEL_CARRY};
    wire_put_text(&message, group);
    wire_put_text(&message, guest_variable("HOME"));
    wire_put_number(&message, old.count == 0);
    if (!channel_send_to_cli(&message, error))
        return false;
    AUTO_MESSAGE Message entries = {0};
    bool is_whole = true;
    for (;;) {
        if (!channel_receive_from_cli(&message, error))
            return false;
        if (message.type != CARRIED_OFFER)
            break;
        if (!take_offer(&message, &old, &entries, &is_whole, error))
            return false;
    }
    if (!wire_get_number(&message, 1))
        is_whole = false;
    remove_withdrawn(&old);
    // No digest is a question mark, so then all is offered again next time.
    record_write(path, is_whole ? digest : "?", &entries);
    return true;
}
