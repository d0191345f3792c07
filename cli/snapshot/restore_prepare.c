// All of a restore that comes before the first change to the project: checking the store, and writing the drafts.
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "cli/snapshot/reserve.h"
#include "cli/snapshot/restore_state.h"
#include "lib/base/descriptor.h"
#include "lib/base/draft.h"
#include "lib/base/units.h"

static bool read_link_target(ObjectStore *store, const Entry *link, Buffer *target, Error *error) {
    if (!objects_get(store, &link->hash, PATH_MAX - 1, target, error))
        return false;
    if (target->length == 0 || strlen(target->data) != target->length)
        return error_set(error, "the link has no valid target");
    return true;
}

static bool check_entry(ObjectStore *store, const Entry *entry, Error *error) {
    if (entry->omitted || entry_is_folder(entry))
        return true;
    if (entry->kind != ENTRY_LINK)
        return objects_copy_out(store, &entry->hash, -1, error);
    AUTO_BUFFER Buffer target = {0};
    return read_link_target(store, entry, &target, error);
}

bool restore_check(Restore *restore, bool force, Error *error) {
    Merge *merge = restore->merge;
    size_t damaged_backups = 0;
    for (MergeStep *step = merge->steps; step < merge->steps + merge->count; step++) {
        if (step->verdict != VERDICT_DO)
            continue;
        // What is there now may be overwritten only if the store can give it back. The store forgets an object that it
        // finds damaged, so all are checked, and the next run stores them all afresh.
        if (!check_entry(restore->store, &step->now, error)) {
            if (error->code != OBJECT_DAMAGED)
                return error_wrap(error, "%s", step->path);
            damaged_backups++;
        }
        if (step->source || step->comes_back || check_entry(restore->store, &step->to, error))
            continue;
        if (!force)
            return error_set(error, "%s: %s. Nothing was changed; --force goes on without that file", step->path,
                             error->message);
        step->verdict = VERDICT_LOST;
        step->reason = "damaged";
    }
    merge_settle(merge);
    if (damaged_backups)
        return error_set(error,
                         "the stored copies of %zu files that would be replaced were damaged. Nothing "
                         "was changed; run this again, and they will be stored afresh",
                         damaged_backups);
    return true;
}

static void mark_sources(Restore *restore) {
    const Merge *merge = restore->merge;
    for (size_t i = 1; i < merge->count; i++) {
        size_t source = merge->steps[i].source;
        if (!source)
            continue;
        restore->states[source].is_source = true;
        // Half a move would be a deletion.
        if (merge->steps[i].verdict != VERDICT_DO)
            restore_leave_alone(restore, source, "it cannot be moved back");
        else if (merge->steps[source].verdict != VERDICT_DO)
            restore_leave_alone(restore, i, "it cannot be moved back");
    }
}

static bool stays(const Restore *restore, size_t index) {
    const MergeStep *step = &restore->merge->steps[index];
    if (!entry_is_folder(&step->now) || restore->states[index].is_cleared)
        return false;
    if (step->verdict != VERDICT_DO)
        return true;
    return entry_is_folder(&step->to) && !restore->states[index].is_source && !restore_sets_aside(step);
}

static void set_up_states(Restore *restore) {
    Merge *merge = restore->merge;
    restore->order = order_steps(merge);
    restore->states = memory_allocate(merge->count, sizeof *restore->states);
    for (size_t i = 0; i < merge->count; i++)
        restore->states[i].stalled_at = STAGE_COUNT;
    mark_sources(restore);
    restore->states[0].stays = true;
    for (size_t i = 1; i < merge->count; i++) {
        size_t above = merge->steps[i].parent;
        const MergeStep *parent = &merge->steps[above];
        const StepState *outer = &restore->states[above];
        StepState *state = &restore->states[i];
        bool parent_arrives = parent->verdict == VERDICT_DO && (parent->source || parent->comes_back);
        bool parent_leaves = outer->is_source || restore_sets_aside(parent);
        state->came_along = outer->came_along || parent_arrives;
        state->is_made = state->came_along;
        state->is_cleared = outer->is_cleared || parent_leaves;
        state->stays = outer->stays && stays(restore, i);
        state->anchor = outer->stays ? above : outer->anchor;
        // A draft that a kill left among a repository's refs or objects would trouble git.
        size_t repository = merge->steps[i].repository;
        if (repository && repository < state->anchor)
            state->anchor = repository;
    }
}

static bool draft_link(const Restore *restore, const Entry *entry, int folder, const char *name, Draft *draft,
                       Error *error) {
    AUTO_BUFFER Buffer target = {0};
    if (!read_link_target(restore->store, entry, &target, error))
        return false;
    if (!draft_create_symlink(draft, folder, name, buffer_text(&target)))
        return error_errno(error, "cannot write");
    sync_set_add(&restore->transaction->unsynced, folder);
    return true;
}

static bool fill_draft(const Restore *restore, const Entry *entry, int folder, const char *name, Draft *draft,
                       Error *error) {
    // A clone takes no room, and restore_check has read the object.
    if (objects_clone_out(restore->store, &entry->hash, folder, name)) {
        *draft = (Draft){.folder = folder, .name = string_copy(name)};
        draft->fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        // On macOS a clone has the times of its original.
        if (draft->fd < 0 || futimens(draft->fd, NULL) != 0)
            return error_errno(error, "cannot write");
        return true;
    }
    if (!draft_create(draft, folder, name, 0600))
        return error_errno(error, "cannot write");
    return objects_copy_out(restore->store, &entry->hash, draft->fd, error);
}

static bool draft_file(const Restore *restore, const Entry *entry, int folder, const char *name, Draft *draft,
                       Error *error) {
    if (!fill_draft(restore, entry, folder, name, draft, error))
        return false;
    if (fchmod(draft->fd, entry->mode) != 0)
        return error_errno(error, "cannot write");
    sync_set_add(&restore->transaction->unsynced, draft->fd);
    if (!draft_close(draft))
        return error_errno(error, "cannot write");
    return true;
}

bool restore_write_draft(Restore *restore, Cursor *cursor, size_t index, Error *error) {
    const MergeStep *step = &restore->merge->steps[index];
    const Opened *anchor = cursor_enter(cursor, restore->states[index].anchor);
    if (!anchor)
        return error_errno(error, "cannot open the folder of %s", step->path);
    AUTO_FREE char *stem = string_format("%s-%zx", restore->draft, index);
    AUTO_FREE char *name = draft_unique_name(stem);
    AUTO_DRAFT Draft draft = {0};
    bool is_written = step->to.kind == ENTRY_LINK ? draft_link(restore, &step->to, anchor->fd, name, &draft, error)
                                                  : draft_file(restore, &step->to, anchor->fd, name, &draft, error);
    if (!is_written)
        return error_wrap(error, "%s", step->path);
    restore->states[index].draft = TAKE(draft.name);
    return true;
}

static void discard_drafts(Restore *restore) {
    AUTO_CURSOR Cursor cursor = {.merge = restore->merge, .project = restore->project};
    for (size_t i = 0; i < restore->merge->count; i++) {
        StepState *state = &restore->states[i];
        const Opened *anchor = state->draft ? cursor_enter(&cursor, state->anchor) : NULL;
        if (anchor)
            unlinkat(anchor->fd, state->draft, 0);
        memory_release(&state->draft);
    }
}

static bool write_drafts(Restore *restore, Error *error) {
    AUTO_CURSOR Cursor cursor = {.merge = restore->merge, .project = restore->project};
    for (size_t i = 1; i < restore->merge->count; i++) {
        if (!restore_writes_file(restore, i))
            continue;
        if (!transaction_may_go_on(restore->transaction, error))
            return false;
        if (restore_write_draft(restore, &cursor, i, error))
            continue;
        if (!restore_survive(restore, i, error))
            return false;
    }
    return transaction_sync(restore->transaction, error);
}

// Leaves no draft if it fails.
static bool write_all_drafts(Restore *restore, Error *error) {
    if (write_drafts(restore, error))
        return true;
    // The set holds drafts open, which would keep their blocks.
    sync_set_free(&restore->transaction->unsynced);
    discard_drafts(restore);
    return false;
}

static uint64_t count_blocks(const Restore *restore, const Entry *entry, uint64_t block) {
    if (entry->kind != ENTRY_FILE)
        return 0;
    uint64_t size = entry->omitted ? entry->size : objects_footprint(restore->store, &entry->hash);
    return (size + block - 1) / block;
}

// Whether the changes remove this file, and yet this run frees none of its room: it is set aside, or was not asked for.
static bool keeps_its_room(const MergeStep *step) {
    if (step->now.flags & ENTRY_NO_ROOM)
        return true;
    bool is_removed = step->now.kind == ENTRY_FILE && step->from.kind && !step->to.kind;
    return is_removed && step->verdict == VERDICT_NONE && !step->now.omitted && entry_same(&step->from, &step->now);
}

// The largest such file is what the person should think of deleting.
static char *suggest_deletion(const Merge *merge) {
    const MergeStep *largest = NULL;
    for (const MergeStep *step = merge->steps; step < merge->steps + merge->count; step++)
        if (keeps_its_room(step) && (!largest || step->now.size > largest->now.size))
            largest = step;
    if (!largest)
        return string_copy("");
    AUTO_FREE char *size = units_format_size(largest->now.size);
    if (!(largest->now.flags & ENTRY_NO_ROOM))
        return string_format(". To make room, name %s (%s) too, which is then deleted", largest->path, size);
    return string_format(". The largest file that no snapshot had room for is %s (%s)", largest->path, size);
}

// Whether the new files will fit once those that they replace have gone.
static bool check_room(const Restore *restore, Error *error) {
    struct statvfs disk;
    if (fstatvfs(restore->project, &disk) != 0 || disk.f_frsize == 0)
        return false;
    uint64_t needed = 0, freed = 0;
    for (size_t i = 1; i < restore->merge->count; i++) {
        const MergeStep *step = &restore->merge->steps[i];
        const StepState *state = &restore->states[i];
        if (restore_writes_file(restore, i))
            needed += count_blocks(restore, &step->to, disk.f_frsize);
        bool is_deleted = step->verdict == VERDICT_DO && !restore_sets_aside(step) && !state->is_source;
        if (is_deleted && !state->is_cleared && step->now.links == 1)
            freed += count_blocks(restore, &step->now, disk.f_frsize);
    }
    // With nothing to free, the failure stands whatever the disk says: it may be a quota's.
    if (freed == 0 && needed <= disk.f_bavail)
        return false;
    if (needed <= disk.f_bavail + freed)
        return true;
    AUTO_FREE char *size = units_format_size((needed - freed - disk.f_bavail) * disk.f_frsize);
    AUTO_FREE char *hint = suggest_deletion(restore->merge);
    return error_set(error, "%s. Free %s on the project's disk and run this again, or name fewer paths%s",
                     error->message, size, hint);
}

bool restore_save(Restore *restore, Transaction *transaction, Error *error) {
    restore->transaction = transaction;
    set_up_states(restore);
    if (write_all_drafts(restore, error))
        return true;
    if (!reserve_would_help(error))
        return false;
    if (reserve_release() && write_all_drafts(restore, error))
        return true;
    if (!reserve_would_help(error))
        return false;
    return check_room(restore, error);
}

void restore_free(Restore *restore) {
    if (restore->states)
        discard_drafts(restore);
    memory_release(&restore->states);
    memory_release(&restore->order);
}
