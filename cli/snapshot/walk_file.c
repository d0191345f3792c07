#include "cli/snapshot/walk_file.h"

#include <limits.h>
#include <time.h>
#include <unistd.h>

#include "cli/fs/native.h"

// File times come from a clock that ticks, so a write in the tick of the last one leaves them as they were.
static const int64_t SECOND = 1000000000, FINE_TICK = 20000000, COARSE_TICK = 2000000000;

int64_t examine_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static Entry observe(const Examiner *examiner, const struct stat *status) {
    Entry entry = entry_from_status(status);
    int64_t tick = entry.changed % SECOND ? FINE_TICK : COARSE_TICK;
    entry.flags = entry.changed < examiner->started - tick ? ENTRY_SETTLED : 0;
    return entry;
}

static Entry observe_open(const Examiner *examiner, const Opened *opened) {
    struct stat status = opened->status;
    bool has_acl = native_plain_mode(opened->fd, &status.st_mode);
    Entry entry = observe(examiner, &status);
    entry.flags |= has_acl ? ENTRY_HAS_ACL : 0;
    return entry;
}

bool examine_is_unchanged(const Entry *entry, const Entry *previous) {
    return previous->flags & ENTRY_SETTLED && entry_same_status(entry, previous);
}

static void keep_mode(Entry *entry, const Entry *previous) {
    entry->mode = previous->mode;
    entry->flags |= previous->flags & ENTRY_HAS_ACL;
}

Entry examine_folder(const Examiner *examiner, const Opened *folder, const Entry *previous) {
    Entry entry = observe(examiner, &folder->status);
    if (!examine_is_unchanged(&entry, previous))
        return observe_open(examiner, folder);
    keep_mode(&entry, previous);
    return entry;
}

bool examine_has_vanished(void) {
    return errno == ENOENT || errno == ELOOP || errno == ENOTDIR || errno == EINVAL || errno == ENXIO;
}

bool examine_is_denied(void) {
    return errno == EACCES || errno == EPERM;
}

static bool has_same_size_and_age(const Entry *entry, const Entry *previous) {
    return entry->kind == ENTRY_FILE && previous->kind == ENTRY_FILE && entry->size == previous->size &&
           entry->modified == previous->modified;
}

static Omission reason_to_omit(const WalkOptions *options, const Site *site, bool is_exempt, const Entry *entry,
                               const Entry *previous) {
    if (entry->kind != ENTRY_FILE)
        return entry->omitted;
    if (options->mode == WALK_CHANGED || options->mode == WALK_UPPER)
        return entry_same_status(entry, previous) ? previous->omitted : OMITTED_NOT;
    if (options->max_file_bytes && entry->size > options->max_file_bytes && !is_exempt)
        return OMITTED_LARGE;
    return site->flags & ENTRY_REBUILDABLE ? OMITTED_REBUILDABLE : OMITTED_NOT;
}

static bool read_contents(Examiner *examiner, const Site *site, Item *item, Error *error) {
    Entry *entry = &item->entry;
    AUTO_OPENED Opened file = {.fd = -1};
    if (entry->kind == ENTRY_LINK) {
        char target[PATH_MAX];
        ssize_t length = readlinkat(site->fd, item->name, target, sizeof target);
        if (length >= 0)
            return objects_put(examiner->store, site->writer, target, (size_t)length, &entry->hash, error);
    } else if (opened_open(site->fd, item->name, S_IRUSR, &file)) {
        errno = ENOENT;
        if (S_ISREG(file.status.st_mode)) {
            *entry = observe_open(examiner, &file);
            examiner->bytes_read += entry->size;
            return objects_put_file(examiner->store, site->writer, file.fd, &entry->size, &entry->hash, error);
        }
    }
    if (examine_is_denied())
        entry->omitted = OMITTED_UNREADABLE;
    else if (examine_has_vanished())
        *entry = (Entry){0};
    else
        return error_errno(error, "cannot read");
    return true;
}

// Setting an ACL on a clone moves the time of change of every file, and is no reason to store those left out.
static void see_past_acl(const Examiner *examiner, const Site *site, Item *item, const Entry *previous) {
    Entry *entry = &item->entry;
    AUTO_OPENED Opened file = {.fd = -1};
    if (opened_open(site->fd, item->name, 0, &file) && S_ISREG(file.status.st_mode))
        *entry = observe_open(examiner, &file);
    if (examiner->options->mode == WALK_CHANGED && previous->omitted && has_same_size_and_age(entry, previous) &&
        entry->inode == previous->inode && entry->mode == previous->mode)
        entry->changed = previous->changed;
}

bool examine_file(Examiner *examiner, const Site *site, Item *item, const struct stat *status, const Entry *previous,
                  Error *error) {
    Entry *entry = &item->entry;
    *entry = observe(examiner, status);
    bool is_known = examine_is_unchanged(entry, previous);
    if (is_known)
        keep_mode(entry, previous);
    else if (site->flags & ENTRY_HAS_ACL && entry->kind == ENTRY_FILE)
        see_past_acl(examiner, site, item, previous);
    // A repository is useless without its packs, whatever their size. But git makes no file that is mostly holes.
    bool is_exempt = site->in_git && status->st_blocks >= status->st_size / S_BLKSIZE / 16;
    if ((entry->omitted = reason_to_omit(examiner->options, site, is_exempt, entry, previous)))
        return true;
    is_known |= examiner->options->mode == WALK_COPIED && previous->flags & ENTRY_SETTLED &&
                has_same_size_and_age(entry, previous);
    if (!is_known || previous->omitted || !objects_still_has(examiner->store, &previous->hash))
        return read_contents(examiner, site, item, error);
    entry->hash = previous->hash;
    return true;
}
