#include "cli/snapshot/retention.h"

#include <stdlib.h>

#include "cli/fs/transaction.h"
#include "cli/snapshot/job.h"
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
    if (!mark_snapshot(&history->store, &operation->plan, size, error))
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

// One pruning.
typedef struct {
    History *history;
    bool is_thorough;
    bool *is_dropped; // for each operation
    size_t dropped, too_large;
    uint64_t kept_jobs, bytes;
} Pruning;

static void pruning_free(Pruning *pruning) {
    free(pruning->is_dropped);
}

static const Operation *find_latest_change(const History *history) {
    for (size_t i = history->count; i-- > 0;) {
        const Operation *operation = history->operations[i];
        bool has_ended = operation->kind == OPERATION_SESSION && operation->state != STATE_RUNNING;
        // One that was killed and has no end yet may prove to have changed nothing.
        if (has_ended && operation->effect == EFFECT_SOME)
            return operation;
    }
    return NULL;
}

static bool is_spared(const History *history, const Operation *operation, const Operation *latest_change) {
    if (operation_is_needed(operation) || operation == latest_change || operation->number == history->in_use)
        return true;
    // A later apply of what is still pending is a further part of this one, and an undo must take back both.
    const Operation *subject =
        operation->kind == OPERATION_APPLY ? history_find_number(history, operation->subject) : NULL;
    if (subject && subject->state == STATE_PENDING && job_find_of(history, subject->number) == operation)
        return true;
    const Operation *newest = history->operations[history->count - 1];
    // An undo or apply that was cut short needs its subject to be finished.
    return operation == newest || (newest->state == STATE_INTERRUPTED && newest->subject == operation->job);
}

// Cut short while its view was being made, which may have left half a clone.
static bool never_started(const Operation *operation) {
    return operation->kind == OPERATION_OVERLAY && operation->state == STATE_INTERRUPTED && !operation->view;
}

// The index of the newest part of the job that the operation at `index` is a part of.
static size_t find_last_part(const History *history, size_t index) {
    const Operation *operation = history->operations[index];
    for (size_t i = history->count - 1; operation->subject && i > index; i--)
        if (history->operations[i]->job == operation->job)
            return i;
    return index;
}

// Goes from the newest to the oldest of the operations that are idle, or of those that are not, and drops each that is
// past the limit on count or on size.
static bool choose_among(Pruning *pruning, bool are_idle, Error *error) {
    History *history = pruning->history;
    const Operation *latest_change = find_latest_change(history);
    // Measuring reads every listing. A store that is within its limit needs none of that.
    bool is_large = objects_size(&history->store) > history->retention.max_bytes;
    for (size_t i = history->count; i-- > 0;) {
        const Operation *operation = history->operations[i];
        if (history_is_idle(history, operation) != are_idle)
            continue;
        if (is_large && !mark_operation(history, operation, &pruning->bytes, error))
            return false;
        // A job is kept or dropped whole.
        size_t last_part = find_last_part(history, i);
        if (last_part != i) {
            pruning->is_dropped[i] = pruning->is_dropped[last_part];
            continue;
        }
        bool is_old = never_started(operation) || pruning->kept_jobs >= history->retention.keep;
        bool is_past_limit = is_old || pruning->bytes > history->retention.max_bytes;
        if (!is_past_limit || is_spared(history, operation, latest_change)) {
            pruning->kept_jobs++;
            continue;
        }
        pruning->is_dropped[i] = true;
        pruning->dropped++;
        pruning->too_large += !is_old && !are_idle;
    }
    return true;
}

// Sessions that changed nothing get only the room that the others leave.
static bool choose(void *job, Error *error) {
    Pruning *pruning = job;
    History *history = pruning->history;
    history_weigh(history);
    pruning->is_dropped = memory_allocate(history->count + 1, sizeof *pruning->is_dropped);
    objects_unmark(&history->store);
    if (!choose_among(pruning, false, error))
        return false;
    return choose_among(pruning, true, error);
}

static bool drop(void *job, Transaction *transaction, Error *error) {
    const Pruning *pruning = job;
    History *history = pruning->history;
    if (!pruning->dropped && !pruning->is_thorough)
        return true;
    for (size_t i = history->count; i-- > 0;)
        if (pruning->is_dropped[i] && !history_remove(history, history->operations[i], error))
            return false;
    AUTO_FREE char *limit = units_format_size(history->retention.max_bytes);
    if (pruning->too_large)
        output_notice(
            "dropped %zu of the oldest snapshots to stay within %s; `sandvault snapshots --max-size` sets that",
            pruning->too_large, limit);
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

bool retention_prune(History *history, bool thorough, Error *error) {
    static const TransactionSteps steps = {.plan = choose, .act = drop};
    AUTO(pruning_free) Pruning pruning = {.history = history, .is_thorough = thorough};
    return transaction_run(&steps, &pruning, NULL, error);
}
