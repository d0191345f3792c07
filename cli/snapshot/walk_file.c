#include "cli/snapshot/walk_file.h"

#include <limits.h>
#include <time.h>
#include <unistd.h>

#include "cli/fs/native.h"

// File times come from a clock that ticks, so a second write in the same tick leaves them as they were. A file is
// trusted to its times only if it last changed over a tick before the walk. Whole seconds suggest a coarse clock.
static const int64_t SECOND = 1000000000, FINE_TICK = 20000000, COARSE_TICK = 2000000000;

int64_t walk_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static Entry observe(const WalkContext *context, const struct stat *status) {
    Entry entry = entry_from_status(status);
    int64_t tick = entry.changed % SECOND ? FINE_TICK : COARSE_TICK;
    entry.flags = entry.changed < context->started - tick ? ENTRY_SETTLED : 0;
    return entry;
}

static Entry observe_open(const WalkContext *context, const Opened *opened) {
    struct stat status = opened->status;
    bool has_acl = native_plain_mode(opened->fd, &status.st_mode);
    Entry entry = observe(context, &status);
    entry.flags |= has_acl ? ENTRY_HAS_ACL : 0;
    return entry;
}

bool walk_is_unchanged(const Entry *entry, const Entry *previous) {
    return previous->flags & ENTRY_SETTLED && entry_same_status(entry, previous);
}

static void keep_mode(Entry *entry, const Entry *previous) {
    entry->mode = previous->mode;
    entry->flags |= previous->flags & ENTRY_HAS_ACL;
}

Entry walk_folder_entry(const WalkContext *context, const Opened *folder, const Entry *previous) {
    Entry entry = observe(context, &folder->status);
    if (!walk_is_unchanged(&entry, previous))
        return observe_open(context, folder);
    keep_mode(&entry, previous);
    return entry;
}

bool walk_errno_is_gone(void) {
    return errno == ENOENT || errno == ELOOP || errno == ENOTDIR || errno == EINVAL || errno == ENXIO;
}

bool walk_errno_is_denied(void) {
    return errno == EACCES || errno == EPERM;
}

static bool has_same_size_and_age(const Entry *entry, const Entry *previous) {
    return entry->kind == ENTRY_FILE && previous->kind == ENTRY_FILE && entry->size == previous->size &&
           entry->modified == previous->modified;
}

static Omission reason_to_omit(const WalkOptions *options, const WalkParent *parent, bool is_exempt, const Entry *entry,
                               const Entry *previous) {
    if (entry->kind != ENTRY_FILE)
        return entry->omitted;
    if (options->mode == WALK_CHANGED || options->mode == WALK_UPPER)
        return entry_same_status(entry, previous) ? previous->omitted : OMITTED_NOT;
    if (options->max_file_bytes && entry->size > options->max_file_bytes && !is_exempt)
        return OMITTED_LARGE;
    return parent->flags & ENTRY_REBUILDABLE ? OMITTED_REBUILDABLE : OMITTED_NOT;
}

// Decides, by errno, what becomes of a file that could not be read.
static bool handle_unread(Entry *entry, Error *error) {
    if (walk_errno_is_denied())
        entry->omitted = OMITTED_UNREADABLE;
    else if (walk_errno_is_gone())
        *entry = (Entry){0};
    else
        return error_errno(error, "cannot read");
    return true;
}

static bool store_link(WalkContext *context, const WalkParent *parent, Item *item, Error *error) {
    char target[PATH_MAX];
    ssize_t length = readlinkat(parent->fd, item->name, target, sizeof target);
    if (length < 0)
        return handle_unread(&item->entry, error);
    return objects_put(context->store, parent->writer, target, (size_t)length, &item->entry.hash, error);
}

// A repository cannot be merged without its refs and its index, so its files are the last to be left out.
static bool has_room(const WalkOptions *options, const WalkParent *parent, const Entry *entry) {
    enum { REPOSITORY_FAVOUR = 64 };
    uint64_t limit = options->no_room_from_bytes;
    return !limit || entry->size < (parent->in_git ? REPOSITORY_FAVOUR * limit : limit);
}

static bool store_file(WalkContext *context, const WalkParent *parent, Item *item, Error *error) {
    Entry *entry = &item->entry;
    AUTO_OPENED Opened file = {.fd = -1};
    if (!opened_open(parent->fd, item->name, S_IRUSR, &file))
        return handle_unread(entry, error);
    // It has become something else since stat saw it, which counts as gone.
    if (!S_ISREG(file.status.st_mode)) {
        *entry = (Entry){0};
        return true;
    }
    *entry = observe_open(context, &file);
    context->bytes_read += entry->size;
    if (has_room(context->options, parent, entry))
        return objects_put_file(context->store, parent->writer, file.fd, &entry->size, &entry->hash, error);
    if (!objects_recognise(context->store, file.fd, entry->size, &entry->hash)) {
        entry->omitted = OMITTED_LARGE;
        entry->flags |= ENTRY_NO_ROOM;
    }
    return true;
}

// Finds the mode that a file has apart from its ACL. Setting an ACL on a clone also moves the time of change of every
// file, which is no reason to store those that were left out.
static void see_past_acl(const WalkContext *context, const WalkParent *parent, Item *item, const Entry *previous) {
    Entry *entry = &item->entry;
    AUTO_OPENED Opened file = {.fd = -1};
    if (opened_open(parent->fd, item->name, 0, &file) && S_ISREG(file.status.st_mode))
        *entry = observe_open(context, &file);
    if (context->options->mode != WALK_CHANGED || !previous->omitted)
        return;
    if (has_same_size_and_age(entry, previous) && entry->inode == previous->inode && entry->mode == previous->mode)
        entry->changed = previous->changed;
}

bool walk_file(WalkContext *context, const WalkParent *parent, Item *item, const struct stat *status,
               const Entry *previous, Error *error) {
    Entry *entry = &item->entry;
    *entry = observe(context, status);
    bool is_known = walk_is_unchanged(entry, previous);
    if (is_known)
        keep_mode(entry, previous);
    else if (parent->flags & ENTRY_HAS_ACL && entry->kind == ENTRY_FILE)
        see_past_acl(context, parent, item, previous);
    // A repository is useless without its packs, whatever their size. But git makes no file that is mostly holes.
    bool is_exempt = parent->in_git && status->st_blocks >= status->st_size / S_BLKSIZE / 16;
    entry->omitted = reason_to_omit(context->options, parent, is_exempt, entry, previous);
    if (entry->omitted)
        return true;
    // A fresh copy has a new inode and time of change, so size and age must do.
    if (context->options->mode == WALK_COPIED && previous->flags & ENTRY_SETTLED)
        is_known |= has_same_size_and_age(entry, previous);
    if (is_known && !previous->omitted && objects_still_has(context->store, &previous->hash)) {
        entry->hash = previous->hash;
        return true;
    }
    if (entry->kind == ENTRY_LINK)
        return store_link(context, parent, item, error);
    return store_file(context, parent, item, error);
}
