#include "cli/snapshot/retention.h"

#include <fcntl.h>
#include <unistd.h>

#include "cli/ui/output.h"
#include "lib/base/units.h"

static bool mark_folder(ObjectStore *store, const Entry *folder, uint64_t *size, Error *error) {
    uint64_t own = objects_mark(store, &folder->hash, MARK_LISTING);
    AUTO_LISTING Listing listing = {0};
    *size += own;
    // What lies below a damaged listing cannot be reached, but after any other failure nothing may be freed.
    if (own && !listing_load(store, &folder->hash, &listing, error))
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

static bool mark_tree(ObjectStore *store, const Snapshot *tree, uint64_t *size, Error *error) {
    Entry top;
    if (!snapshot_find(store, tree, ".", &top, error))
        return error->code == OBJECT_DAMAGED;
    *size += objects_mark(store, tree, MARK_LISTING);
    return mark_folder(store, &top, size, error);
}

static bool mark_record(History *history, const Operation *record, uint64_t *size, Error *error) {
    return mark_tree(&history->store, &record->before, size, error) &&
           mark_tree(&history->store, &record->after, size, error);
}

bool retention_measure(History *history, uint64_t *sizes, Error *error) {
    objects_unmark(&history->store);
    for (size_t i = history->count; i-- > 0;) {
        sizes[i] = 0;
        if (!mark_record(history, history->operations[i], &sizes[i], error))
            return false;
    }
    return true;
}

static bool is_in_place_session(const Operation *record) {
    return record->kind == OPERATION_SESSION && record->state != STATE_RUNNING;
}

static bool is_spared(const History *history, const Operation *record) {
    return operation_is_needed(record) || record == history->operations[history->count - 1] ||
           record == history_newest(history, is_in_place_session);
}

// Cut short while its view was being made, which may have left half a clone.
static bool never_started(const Operation *record) {
    return record->kind == OPERATION_OVERLAY && record->state == STATE_INTERRUPTED && !record->view;
}

// The sizes count from the newest record, so what an older one adds is known before it is judged.
static bool remove_oldest(History *history, Error *error) {
    AUTO_FREE uint64_t *sizes = memory_allocate(history->count + 1, sizeof *sizes);
    bool is_large = objects_size(&history->store) > history->retention.max_bytes;
    if (is_large && !retention_measure(history, sizes, error))
        return false;
    uint64_t total = 0;
    size_t too_large = 0;
    for (size_t i = history->count, seen = 0; i-- > 0;) {
        total += sizes[i];
        bool is_old = never_started(history->operations[i]) || ++seen > history->retention.keep;
        if (is_spared(history, history->operations[i]) || (!is_old && total <= history->retention.max_bytes))
            continue;
        too_large += !is_old;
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
    if (!history_save(history, error))
        return false;
    AUTO_FREE uint64_t *sizes = memory_allocate(history->count + 1, sizeof *sizes);
    return retention_measure(history, sizes, error) &&
           mark_tree(&history->store, &history->latest, &(uint64_t){0}, error) && objects_sweep(&history->store, error);
}

bool retention_forget(const char *project, Error *error) {
    AUTO_HISTORY History history = {0};
    AUTO_FREE char *folder = history_folder(project);
    if (access(folder, F_OK) != 0)
        return true;
    const Operation *needed =
        history_open(project, &history, error) ? history_newest(&history, operation_is_needed) : NULL;
    if (needed)
        return error_set(error, "session %s has changes that are in its snapshot alone; apply or discard them first",
                         needed->id);
    while (history.project && history.count)
        if (!history_remove(&history, history.operations[0], error))
            return false;
    return tree_remove(AT_FDCWD, folder, error);
}
