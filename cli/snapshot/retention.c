#include "cli/snapshot/retention.h"

#include <fcntl.h>
#include <unistd.h>

#include "cli/ui/output.h"
#include "lib/base/units.h"

static bool mark_folder(ObjectStore *store, const Entry *folder, uint64_t *size, Error *error) {
    uint64_t listing_size = objects_mark(store, &folder->hash, MARK_LISTING);
    // It is empty, or was marked before with all that lies below it.
    if (listing_size == 0)
        return true;
    *size += listing_size;
    // What lies below a damaged listing is lost already. After any other failure the marks would be incomplete, and
    // a sweep would free objects that are needed.
    AUTO_LISTING Listing listing = {0};
    if (!listing_load(store, &folder->hash, &listing, error))
        return error->code == OBJECT_DAMAGED;
    for (size_t i = 0; i < listing.count; i++) {
        const Entry *entry = &listing.items[i].entry;
        if (!entry_is_folder(entry))
            *size += objects_mark(store, &entry->hash, MARK_CONTENTS);
        else if (!mark_folder(store, entry, size, error))
            return false;
    }
    return true;
}

static bool mark_snapshot(ObjectStore *store, const Snapshot *snapshot, uint64_t *size, Error *error) {
    Entry top;
    if (!snapshot_find(store, snapshot, ".", &top, error))
        return error->code == OBJECT_DAMAGED;
    *size += objects_mark(store, snapshot, MARK_LISTING);
    return mark_folder(store, &top, size, error);
}

static bool mark_operation(History *history, const Operation *operation, uint64_t *size, Error *error) {
    if (!mark_snapshot(&history->store, &operation->before, size, error))
        return false;
    return mark_snapshot(&history->store, &operation->after, size, error);
}

bool retention_measure(History *history, uint64_t *sizes, Error *error) {
    objects_unmark(&history->store);
    for (size_t i = history->count; i-- > 0;) {
        sizes[i] = 0;
        if (!mark_operation(history, history->operations[i], &sizes[i], error))
            return false;
    }
    return true;
}

static bool is_in_place_session(const Operation *operation) {
    return operation->kind == OPERATION_SESSION && operation->state != STATE_RUNNING;
}

static bool is_spared(const History *history, const Operation *operation) {
    return operation_is_needed(operation) || operation == history->operations[history->count - 1] ||
           operation == history_newest(history, is_in_place_session);
}

// Cut short while its view was being made, which may have left half a clone.
static bool never_started(const Operation *operation) {
    return operation->kind == OPERATION_OVERLAY && operation->state == STATE_INTERRUPTED && !operation->view;
}

// Goes from the newest operation to the oldest, and removes those past the limit on count or on size.
static bool remove_oldest(History *history, Error *error) {
    // Measuring reads every listing. A store that is within its limit needs none of that, and the sizes stay zero.
    AUTO_FREE uint64_t *sizes = memory_allocate(history->count + 1, sizeof *sizes);
    bool is_large = objects_size(&history->store) > history->retention.max_bytes;
    if (is_large && !retention_measure(history, sizes, error))
        return false;
    uint64_t total = 0;
    size_t started = 0;
    size_t too_large = 0;
    for (size_t i = history->count; i-- > 0;) {
        total += sizes[i];
        bool is_old = true;
        if (!never_started(history->operations[i])) {
            started++;
            is_old = started > history->retention.keep;
        }
        if (is_spared(history, history->operations[i]))
            continue;
        if (!is_old && total <= history->retention.max_bytes)
            continue;
        if (!is_old)
            too_large++;
        if (!history_remove(history, history->operations[i], error))
            return false;
    }
    AUTO_FREE char *limit = units_format_size(history->retention.max_bytes);
    if (too_large)
        output_notice(
            "dropped %zu of the oldest snapshots to stay within %s; `sandvault snapshots --max-size` sets that",
            too_large, limit);
    return true;
}

bool retention_prune(History *history, bool thorough, Error *error) {
    size_t count = history->count;
    if (!remove_oldest(history, error))
        return false;
    if (!thorough && history->count == count)
        return true;
    // Saved before the sweep, so that the history on disk never names an object that has been freed.
    if (!history_save(history, error))
        return false;
    // Measuring marks what the operations need. The latest snapshot is needed too, as the start of the next one.
    AUTO_FREE uint64_t *sizes = memory_allocate(history->count + 1, sizeof *sizes);
    if (!retention_measure(history, sizes, error))
        return false;
    if (!mark_snapshot(&history->store, &history->latest, &(uint64_t){0}, error))
        return false;
    return objects_sweep(&history->store, error);
}

bool retention_forget(const char *project, Error *error) {
    AUTO_FREE char *folder = history_folder(project);
    if (access(folder, F_OK) != 0)
        return true;
    // A history that cannot be opened is removed all the same, so that a damaged one does not keep a project alive.
    AUTO_HISTORY History history = {0};
    if (history_open(project, &history, error)) {
        const Operation *needed = history_newest(&history, operation_is_needed);
        if (needed)
            return error_set(error,
                             "session %s has changes that are in its snapshot alone; apply or discard them first",
                             needed->id);
    }
    // One at a time, since each may have a view, which lies outside the history's folder.
    while (history.count)
        if (!history_remove(&history, history.operations[0], error))
            return false;
    return tree_remove(AT_FDCWD, folder, error);
}
