#include "cli/snapshot/job.h"

#include <stdio.h>

#include "cli/snapshot/changes.h"
#include "cli/snapshot/repos.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

Operation *job_last_part(const History *history, uint64_t job) {
    for (size_t i = history->count; i-- > 0;)
        if (history->operations[i]->job == job)
            return history->operations[i];
    return NULL;
}

Operation *job_find_of(const History *history, uint64_t subject) {
    for (size_t i = history->count; i-- > 0;)
        if (history->operations[i]->subject == subject)
            return history->operations[i];
    return NULL;
}

// Whether all of it has been undone, by an undo that has not been undone in turn.
static bool is_undone(const History *history, const Operation *last_part) {
    const Operation *undo = job_find_of(history, last_part->job);
    if (!undo || undo->number < last_part->number || undo->state != STATE_ENDED || undo->is_by_paths)
        return false;
    return !is_undone(history, undo);
}

Operation *job_find_open(const History *history, uint64_t subject) {
    Operation *last = job_find_of(history, subject);
    return last && !is_undone(history, last) ? last : NULL;
}

Operation *job_add_part(History *history, OperationKind kind, const Operation *subject, const Snapshot *before) {
    const Operation *earlier = job_find_open(history, subject->job);
    AUTO_FREE char *command = string_format("%s %s", kind == OPERATION_APPLY ? "apply" : "undo", subject->id);
    Operation *part = history_add(history, kind, command, before);
    part->subject = subject->job;
    if (earlier) {
        part->job = earlier->job;
        snprintf(part->id, sizeof part->id, "%s", earlier->id);
    }
    return part;
}

// A part that was cut short ends at the next snapshot, which also has whatever the person did meanwhile. Its own work
// is what it had planned and is no longer as it was.
typedef struct {
    ChangeList changes;
    size_t moved_depth; // of the folder being visited that the part moved here whole; SIZE_MAX for none
} OwnWork;

static Visit note_own_work(void *context, const char *path, size_t depth, const Entry *entries, Error *error) {
    OwnWork *work = context;
    const Entry *before = &entries[0], *plan = &entries[1], *after = &entries[2];
    if (depth <= work->moved_depth)
        work->moved_depth = SIZE_MAX;
    bool is_draft = after->kind && !before->kind && text_starts_with(path_name(path), DRAFT_PREFIX);
    if (is_draft || (depth > work->moved_depth && after->kind)) {
        changes_add(&work->changes, path, before, after);
        return entry_is_folder(after) ? VISIT_ENTER : VISIT_SKIP;
    }
    if (entry_same(before, plan) || entry_same(before, after))
        return entry_is_folder(before) && changes_lie_below(before, after) ? VISIT_ENTER : VISIT_SKIP;
    bool was_moved =
        after->kind == plan->kind && after->inode == plan->inode && (plan->omitted || plan->flags & ENTRY_REBUILDABLE);
    bool is_half_done = !after->kind || (entry_is_folder(after) && entry_is_folder(plan));
    // Anything else is a later edit, perhaps of what the part wrote. Taking the plan's word makes that a conflict.
    const Entry *made = entry_same(after, plan) || was_moved || is_half_done ? after : plan;
    changes_add(&work->changes, path, before, made);
    if (was_moved)
        work->moved_depth = depth;
    return entry_is_folder(made) ? VISIT_ENTER : VISIT_SKIP;
}

static void own_work_free(OwnWork *work) {
    changes_free(&work->changes);
}

static bool find_own_after(ObjectStore *store, const Operation *part, Snapshot *after, Error *error) {
    *after = part->after;
    if (hash_is_empty(&part->plan))
        return true;
    AUTO(own_work_free) OwnWork work = {.moved_depth = SIZE_MAX};
    Snapshot snapshots[] = {part->before, part->plan, part->after};
    if (!snapshot_visit(store, snapshots, COUNT_OF(snapshots), note_own_work, &work, error))
        return false;
    return changes_patch(store, &part->before, &work.changes, after, error);
}

// One path at the four ends of two parts.
enum { FIRST_BEFORE, FIRST_AFTER, SECOND_BEFORE, SECOND_AFTER, ENDS };

typedef struct {
    Entry before, after;
} Span;

typedef struct {
    Listing of[ENDS];
    size_t at[ENDS];
} Folders;

static void folders_free(Folders *folders) {
    for (size_t end = 0; end < ENDS; end++)
        listing_free(&folders->of[end]);
}

// Takes the first name that any of the folders has left, and each one's entry for it.
static const char *take_next(Folders *folders, Entry *entries) {
    const char *first = NULL;
    for (size_t end = 0; end < ENDS; end++) {
        const char *name =
            folders->at[end] < folders->of[end].count ? folders->of[end].items[folders->at[end]].name : NULL;
        if (name && (!first || strcmp(name, first) < 0))
            first = name;
    }
    for (size_t end = 0; first && end < ENDS; end++) {
        entries[end] = *listing_find(&folders->of[end], first);
        folders->at[end] += entries[end].kind != ENTRY_ABSENT;
    }
    return first;
}

static bool is_untouched(const Entry *before, const Entry *after) {
    return entry_same(before, after) && !changes_lie_below(before, after);
}

// The path's own kind, mode and contents.
static Span join_entries(const Entry *entries) {
    if (entry_same(&entries[SECOND_BEFORE], &entries[SECOND_AFTER]))
        return (Span){entries[FIRST_BEFORE], entries[FIRST_AFTER]};
    // If someone changed it between the parts, theirs is what an undo gives back.
    bool follows_on = entry_same(&entries[FIRST_AFTER], &entries[SECOND_BEFORE]);
    return (Span){entries[follows_on ? FIRST_BEFORE : SECOND_BEFORE], entries[SECOND_AFTER]};
}

static bool store_folder(ObjectStore *store, const Buffer *listing, Entry *folder, Error *error) {
    if (!entry_is_folder(folder) || folder->omitted)
        return true;
    return objects_put(store, NULL, listing->data, listing->length, &folder->hash, error);
}

// What neither part changed is as the first saw it. What someone did between the parts then differs from both of the
// results, just as a later edit does.
static bool join_paths(ObjectStore *store, const Entry *entries, size_t depth, Span *span, Error *error) {
    if (is_untouched(&entries[SECOND_BEFORE], &entries[SECOND_AFTER])) {
        *span = (Span){entries[FIRST_BEFORE], entries[FIRST_AFTER]};
        return true;
    }
    if (depth > TREE_MAX_DEPTH)
        return error_set(error, "folders are nested more than %d deep", TREE_MAX_DEPTH);
    *span = join_entries(entries);
    AUTO(folders_free) Folders folders = {0};
    for (size_t end = 0; end < ENDS; end++)
        if (entry_is_folder(&entries[end]) && !listing_load(store, &entries[end].hash, &folders.of[end], error))
            return false;
    // The second part worked in a folder that someone made between the parts. It is theirs, and stays.
    bool holds_work = entry_is_folder(&entries[SECOND_BEFORE]) && entry_is_folder(&entries[SECOND_AFTER]);
    if (holds_work && !entry_is_folder(&span->after))
        *span = (Span){entries[SECOND_BEFORE], entries[SECOND_AFTER]};
    bool stays_folder = entry_is_folder(&span->before) && entry_is_folder(&span->after);
    AUTO_BUFFER Buffer before = {0}, after = {0};
    Entry children[ENDS];
    for (const char *name = NULL; (name = take_next(&folders, children));) {
        Span child;
        if (!join_paths(store, children, depth + 1, &child, error))
            return false;
        // In a folder that is on one side only, it would read as a change.
        if (!stays_folder && is_untouched(&child.before, &child.after))
            continue;
        listing_append(&before, name, &child.before);
        listing_append(&after, name, &child.after);
    }
    if (!store_folder(store, &before, &span->before, error))
        return false;
    return store_folder(store, &after, &span->after, error);
}

// Adds a later part to what `before` and `after` span.
static bool join_part(ObjectStore *store, const MergeRequest *undo, const Operation *part, Snapshot *before,
                      Snapshot *after, Error *error) {
    Snapshot part_after;
    if (!find_own_after(store, part, &part_after, error))
        return false;
    MergeRequest first = {.from = *after,
                          .to = *before,
                          .now = part->before,
                          .project = undo->project,
                          .draft = undo->draft,
                          .id = undo->id};
    if (!repos_rebase(store, &first, &part_after, error))
        return false;
    Snapshot ends[ENDS] = {[FIRST_BEFORE] = first.to,
                           [FIRST_AFTER] = first.from,
                           [SECOND_BEFORE] = part->before,
                           [SECOND_AFTER] = part_after};
    Entry tops[ENDS];
    for (size_t end = 0; end < ENDS; end++)
        if (!snapshot_find(store, &ends[end], ".", &tops[end], error))
            return false;
    Span span;
    if (!join_paths(store, tops, 0, &span, error))
        return false;
    if (!snapshot_from_top(store, &span.before, before, error))
        return false;
    return snapshot_from_top(store, &span.after, after, error);
}

bool job_snapshots(History *history, uint64_t job, const MergeRequest *request, Snapshot *before, Snapshot *after,
                   Error *error) {
    bool is_first = true;
    for (size_t i = 0; i < history->count; i++) {
        const Operation *part = history->operations[i];
        if (part->job != job)
            continue;
        if (is_first)
            *before = part->before;
        bool is_added = is_first ? find_own_after(&history->store, part, after, error)
                                 : join_part(&history->store, request, part, before, after, error);
        if (!is_added)
            return false;
        is_first = false;
    }
    return true;
}
