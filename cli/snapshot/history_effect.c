// Telling the sessions that changed something from those that only looked.
#include "cli/git/index.h"
#include "cli/snapshot/changes.h"
#include "cli/snapshot/history.h"
#include "lib/base/text.h"

static bool read_index(ObjectStore *store, const Entry *entry, size_t id_bytes, GitIndex *index) {
    if (entry->kind != ENTRY_FILE || entry->omitted)
        return false;
    AUTO_BUFFER Buffer bytes = {0};
    if (!objects_get(store, &entry->hash, GIT_INDEX_MAX_BYTES, &bytes, &(Error){0}))
        return false;
    return git_index_parse(&bytes, id_bytes, NULL, NULL, index, &(Error){0});
}

// Whether this is a git index that lists the same files as before. `git status` rewrites the rest of it.
static bool is_refreshed_index(ObjectStore *store, const char *path, const Entry *before, const Entry *after) {
    bool is_in_git = text_starts_with(path, ".git/") || strstr(path, "/.git/");
    if (!is_in_git || !text_ends_with(path, "/index"))
        return false;
    // An index does not say whether its repository uses SHA-1 or SHA-256.
    static const size_t id_sizes[] = {20, 32};
    for (size_t i = 0; i < COUNT_OF(id_sizes); i++) {
        AUTO_GIT_INDEX GitIndex one = {0}, other = {0};
        if (!read_index(store, before, id_sizes[i], &one))
            continue;
        if (read_index(store, after, id_sizes[i], &other))
            return git_index_same(&one, &other);
    }
    return false;
}

// Ends the visit at the first change.
static Visit stop_at_change(void *store, const char *path, size_t depth, const Entry *entries, Error *error) {
    if (!entry_same(&entries[0], &entries[1]) && !is_refreshed_index(store, path, &entries[0], &entries[1]))
        return VISIT_FAILED;
    return changes_lie_below(&entries[0], &entries[1]) ? VISIT_ENTER : VISIT_SKIP;
}

void history_weigh(History *history) {
    for (size_t i = 0; i < history->count; i++) {
        Operation *operation = history->operations[i];
        if (operation->effect != EFFECT_UNKNOWN || operation->subject || hash_is_empty(&operation->after))
            continue;
        // One whose snapshots cannot be read counts as having changed something.
        Snapshot ends[] = {operation->before, operation->after};
        bool is_same = snapshot_visit(&history->store, ends, 2, stop_at_change, &history->store, &(Error){0});
        operation->effect = is_same ? EFFECT_NONE : EFFECT_SOME;
        if (is_same && operation->state == STATE_PENDING)
            operation->state = STATE_ENDED;
    }
}

bool history_is_idle(const History *history, const Operation *operation) {
    if (operation->effect != EFFECT_NONE)
        return false;
    for (size_t i = history->count; i-- > 0 && history->operations[i] != operation;)
        if (history->operations[i]->subject == operation->number)
            return false;
    return true;
}
