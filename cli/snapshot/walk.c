#include "cli/snapshot/walk.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/fs/native.h"
#include "cli/fs/store_links.h"
#include "cli/snapshot/rebuildable.h"
#include "cli/snapshot/risk.h"
#include "cli/snapshot/walk_file.h"
#include "cli/snapshot/workers.h"
#include "cli/ui/output.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"
#include "lib/base/units.h"

enum { FILES_PER_JOB = 256, MAX_FILES = 5000000 };

typedef struct {
    WalkContext shared;
    Workers *workers;
    PackWriter writers[WORKERS_MAX_THREADS];
    pthread_mutex_t lock; // for `omitted`
    StringList omitted;
    _Atomic size_t files, hard_links;
    _Atomic bool may_have_set_id_files;
    bool drew_progress;
} Walk;

// A folder that is being walked. Several threads may work on it at once, each on items of its own.
typedef struct Folder {
    Ancestry ancestry;
    Walk *walk;
    struct Folder *parent;
    Opened opened;
    size_t depth;
    bool in_git;
    Entry *entry;     // in its parent's `items`
    Entry previous;   // in the last snapshot
    Listing old;      // likewise
    StringList names; // empty while the old listing's names still hold
    Item *items;
    size_t count;
    _Atomic size_t unfinished; // jobs and subfolders; the last to end stores the listing
} Folder;

static void note_omitted(Walk *walk, const char *path, const char *suffix, Omission omission) {
    pthread_mutex_lock(&walk->lock);
    list_adopt(&walk->omitted, string_format("%s%s (%s)", path, suffix, omission_describe(omission)));
    pthread_mutex_unlock(&walk->lock);
}

static void enter_folder(void *context, size_t first, size_t thread);

static void queue_folder(Walk *walk, Folder *parent, char *path, Entry *entry, const Entry *previous, int top) {
    Folder *folder = memory_allocate(1, sizeof *folder);
    *folder = (Folder){.ancestry = {parent ? &parent->ancestry : NULL, path, top},
                       .walk = walk,
                       .parent = parent,
                       .opened = {.fd = -1},
                       .depth = parent ? parent->depth + 1 : 0,
                       .in_git = risk_inside_git(path) != NULL,
                       .entry = entry,
                       .unfinished = 1};
    if (entry_is_folder(previous) && !previous->omitted)
        folder->previous = *previous;
    if (parent)
        parent->unfinished++;
    workers_add(walk->workers, enter_folder, folder, 0);
}

static void mark_mount(Entry *entry, uint16_t digest) {
    if (!digest || !entry->kind)
        return;
    entry->flags |= ENTRY_MOUNTED;
    if (entry_is_folder(entry))
        entry->links = digest;
}

// Saves the search for set-ID files from examining each file again, unless there is something for it to find.
static void note_rights(const Folder *folder, const char *name, const struct stat *status) {
    Walk *walk = folder->walk;
    if (walk->may_have_set_id_files || !S_ISREG(status->st_mode))
        return;
    if (status->st_mode & (S_ISUID | S_ISGID) || store_link_is_at(folder->ancestry.path, status)) {
        walk->may_have_set_id_files = true;
    } else if (status->st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) {
        AUTO_FREE char *path = string_format("%s/%s/%s", walk->shared.options->real_path, folder->ancestry.path, name);
        if (strlen(path) >= PATH_MAX || native_has_capabilities(path))
            walk->may_have_set_id_files = true;
    }
}

static bool take_item(Folder *folder, size_t index, PackWriter *writer, Error *error) {
    Walk *walk = folder->walk;
    Item *item = &folder->items[index];
    Entry *entry = &item->entry;
    const Entry *previous =
        folder->names.count ? listing_find(&folder->old, item->name) : &folder->old.items[index].entry;
    struct stat status;
    uint16_t mount = 0;
    if (!native_status(folder->opened.fd, folder->opened.status.st_dev, item->name, &status, &mount)) {
        if (walk_errno_is_gone())
            return true;
        return error_errno(error, "cannot read");
    }
    if (S_ISDIR(status.st_mode)) {
        *entry = entry_from_status(&status);
        mark_mount(entry, mount);
        queue_folder(walk, folder, path_join(folder->ancestry.path, item->name), entry, previous, -1);
        return true;
    }
    note_rights(folder, item->name, &status);
    WalkParent parent = {
        .fd = folder->opened.fd, .flags = folder->entry->flags, .in_git = folder->in_git, .writer = writer};
    if (!walk_file(&walk->shared, &parent, item, &status, previous, error))
        return false;
    mark_mount(entry, mount);
    return true;
}

static bool store_listing(Folder *folder, PackWriter *writer, Error *error) {
    Walk *walk = folder->walk;
    AUTO_BUFFER Buffer bytes = {0};
    buffer_reserve(&bytes, folder->old.bytes.length);
    size_t hard_links = 0;
    for (const Item *item = folder->items; item < folder->items + folder->count; item++) {
        const Entry *entry = &item->entry;
        listing_append(&bytes, item->name, entry);
        folder->entry->size += entry->omitted ? 0 : entry->size;
        hard_links += entry->kind == ENTRY_FILE && entry->links > 1 && !folder->in_git;
        if (entry->omitted && entry->omitted != OMITTED_SPECIAL && !(folder->entry->flags & ENTRY_REBUILDABLE)) {
            AUTO_FREE char *path = path_join(folder->ancestry.path, item->name);
            note_omitted(walk, path, entry_is_folder(entry) ? "/" : "", entry->omitted);
        }
    }
    walk->hard_links += hard_links;
    // Comparing is quicker than hashing, and most listings are as they were.
    if (bytes.length && bytes.length == folder->old.bytes.length &&
        memcmp(bytes.data, folder->old.bytes.data, bytes.length) == 0) {
        folder->entry->hash = folder->previous.hash;
        return true;
    }
    return objects_put(walk->shared.store, writer, bytes.data, bytes.length, &folder->entry->hash, error);
}

// Ends one job or subfolder. If it was the folder's last, that ends the folder, which is a part of its parent in turn.
static void finish_part(Folder *folder, size_t thread) {
    while (folder) {
        // One atomic step, so exactly one thread sees zero.
        size_t left = --folder->unfinished;
        if (left > 0)
            return;
        Walk *walk = folder->walk;
        if (folder->items && !workers_has_failed(walk->workers)) {
            Error error;
            if (!store_listing(folder, &walk->writers[thread], &error))
                workers_fail(walk->workers, &error);
        }
        Folder *parent = folder->parent;
        opened_close(&folder->opened);
        listing_free(&folder->old);
        list_free(&folder->names);
        free(folder->items);
        free((char *)folder->ancestry.path);
        free(folder);
        folder = parent;
    }
}

static void take_items(void *context, size_t first, size_t thread) {
    Folder *folder = context;
    Walk *walk = folder->walk;
    size_t end = first + FILES_PER_JOB < folder->count ? first + FILES_PER_JOB : folder->count;
    for (size_t i = first; i < end && !workers_has_failed(walk->workers); i++) {
        Error error;
        if (!take_item(folder, i, &walk->writers[thread], &error)) {
            AUTO_FREE char *path = path_join(folder->ancestry.path, folder->items[i].name);
            error_wrap(&error, "%s", path);
            workers_fail(walk->workers, &error);
        }
    }
    walk->files += end - first;
    if (walk->files > MAX_FILES) {
        Error error;
        error_set(&error, "there are more than %d files, some of them in %s", MAX_FILES, folder->ancestry.path);
        workers_fail(walk->workers, &error);
    }
    finish_part(folder, thread);
}

// A folder whose files the last snapshot kept stays kept, so that an agent cannot hide one by planting a tag in it.
static void mark_folder(Folder *folder, bool has_tag) {
    bool was_kept = folder->previous.size && !(folder->previous.flags & ENTRY_REBUILDABLE);
    if (folder->parent && folder->parent->entry->flags & ENTRY_REBUILDABLE) {
        folder->entry->flags |= ENTRY_REBUILDABLE;
    } else if (!was_kept && rebuildable_check(&folder->ancestry, has_tag)) {
        folder->entry->flags |= ENTRY_REBUILDABLE;
        note_omitted(folder->walk, folder->ancestry.path, "/", OMITTED_REBUILDABLE);
    }
    if (folder->walk->shared.options->mode == WALK_UPPER && native_is_opaque(folder->opened.fd))
        folder->entry->flags |= ENTRY_OPAQUE;
}

// Sets errno when it returns false.
static bool list_folder(Folder *folder) {
    Walk *walk = folder->walk;
    int holder = folder->parent ? folder->parent->opened.fd : folder->ancestry.fd;
    if (!opened_open(holder, path_name(folder->ancestry.path), S_IRUSR | S_IXUSR, &folder->opened))
        return false;
    folder->ancestry.fd = folder->opened.fd;
    if (!S_ISDIR(folder->opened.status.st_mode)) {
        errno = ENOTDIR;
        return false;
    }
    Entry entry = walk_folder_entry(&walk->shared, &folder->opened, &folder->previous);
    // The last snapshot only saves time, so a damaged one costs no more than that.
    if (!listing_load(walk->shared.store, &folder->previous.hash, &folder->old, &(Error){0})) {
        listing_free(&folder->old);
        folder->previous.flags &= ~ENTRY_SETTLED;
    }
    bool has_same_names = walk_is_unchanged(&entry, &folder->previous);
    if (!has_same_names && !tree_list_names(folder->opened.fd, &folder->names))
        return false;
    if (folder->entry->flags & ENTRY_MOUNTED)
        mark_mount(&entry, folder->entry->links);
    *folder->entry = entry;
    folder->count = has_same_names ? folder->old.count : folder->names.count;
    folder->items = memory_allocate(folder->count + 1, sizeof *folder->items);
    bool has_tag = false;
    for (size_t i = 0; i < folder->count; i++) {
        folder->items[i].name = has_same_names ? folder->old.items[i].name : folder->names.items[i];
        has_tag |= strcmp(folder->items[i].name, "CACHEDIR.TAG") == 0;
    }
    mark_folder(folder, has_tag);
    return true;
}

static void enter_folder(void *context, size_t first, size_t thread) {
    Folder *folder = context;
    Walk *walk = folder->walk;
    if (folder->depth >= TREE_MAX_DEPTH || workers_has_failed(walk->workers)) {
        folder->entry->omitted = OMITTED_DEEP;
    } else if (list_folder(folder)) {
        for (size_t at = FILES_PER_JOB; at < folder->count; at += FILES_PER_JOB) {
            folder->unfinished++;
            workers_add(walk->workers, take_items, folder, at);
        }
    } else if (folder->parent && walk_errno_is_denied()) {
        folder->entry->omitted = OMITTED_UNREADABLE;
    } else if (folder->parent && walk_errno_is_gone()) {
        *folder->entry = (Entry){0};
    } else {
        Error error;
        error_errno(&error, "cannot list %s", folder->ancestry.path);
        workers_fail(walk->workers, &error);
    }
    if (folder->entry->omitted)
        walk->may_have_set_id_files = true;
    // The first items are this job's own. With none, this still ends the folder.
    take_items(folder, 0, thread);
}

static void draw_progress(void *context) {
    Walk *walk = context;
    AUTO_FREE char *size = units_format_size(walk->shared.bytes_read);
    AUTO_FREE char *line =
        string_format("\r\033[Ksandvault: taking a snapshot: %zu files, %s read", (size_t)walk->files, size);
    if (isatty(STDERR_FILENO))
        output_progress(line);
    else if (!walk->drew_progress)
        output_progress("sandvault: taking a snapshot\n");
    walk->drew_progress = true;
}

bool walk_folder(ObjectStore *store, int folder, const WalkOptions *options, Snapshot *snapshot, WalkReport *report,
                 Error *error) {
    Walk walk = {
        .shared = {.store = store, .options = options, .started = walk_clock()},
        .workers = workers_create(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .may_have_set_id_files = !options->real_path,
    };
    Entry top = {0};
    Entry previous = {0};
    if (!snapshot_find(store, &options->previous, ".", &previous, &(Error){0}))
        previous = (Entry){0};
    queue_folder(&walk, NULL, string_copy("."), &top, &previous, folder);
    bool shows_progress = !options->is_quiet || isatty(STDERR_FILENO);
    bool walked = workers_run(walk.workers, shows_progress ? draw_progress : NULL, &walk, error);
    for (size_t i = 0; i < WORKERS_MAX_THREADS; i++)
        pack_writer_close(&walk.writers[i]);
    if (walk.drew_progress && isatty(STDERR_FILENO))
        output_progress("\r\033[K");
    list_sort(&walk.omitted);
    if (report)
        *report = (WalkReport){walk.omitted, walk.hard_links, walked && !walk.may_have_set_id_files};
    else
        list_free(&walk.omitted);
    if (!walked)
        return false;
    return snapshot_from_top(store, &top, snapshot, error);
}

void walk_report_free(WalkReport *report) {
    list_free(&report->omitted);
}
