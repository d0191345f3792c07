// The part of a restore that changes the project.
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/snapshot/reserve.h"
#include "cli/snapshot/restore_state.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"

typedef bool StepAction(Restore *restore, Cursor *cursor, size_t step, Stage stage, Error *error);

// Whether the path still holds what the snapshot saw, so that replacing it loses nothing.
static bool is_unchanged(const Restore *restore, int folder, size_t index) {
    const MergeStep *step = &restore->merge->steps[index];
    const Entry *expected = restore->states[index].is_cleared ? &(Entry){0} : &step->now;
    struct stat status;
    if (fstatat(folder, path_name(step->path), &status, AT_SYMLINK_NOFOLLOW) != 0)
        return !expected->kind;
    Entry found = entry_from_status(&status);
    // A folder is moved with all that it holds, or removed once it is empty.
    if (entry_is_folder(expected))
        return entry_is_folder(&found) && found.inode == expected->inode;
    // Our own work moves a file's time of change: replacing another of its hard links, or opening it despite its mode.
    if (expected->links > 1 || !(expected->mode & S_IRUSR))
        found.changed = expected->changed;
    return entry_same_status(&found, expected);
}

// Opens the folder that holds a step, if the step's path is as expected. Otherwise -1, and restore_survive knows why.
static int open_to_change(Restore *restore, Cursor *cursor, size_t index, Error *error) {
    const MergeStep *step = &restore->merge->steps[index];
    const Opened *folder = cursor_enter(cursor, step->parent);
    if (!folder) {
        error_errno(error, "cannot open the folder of %s", step->path);
        return -1;
    }
    if (!is_unchanged(restore, folder->fd, index)) {
        errno = EEXIST;
        error_errno(error, "cannot change %s", step->path);
        return -1;
    }
    return folder->fd;
}

static void note_change(Restore *restore, int folder) {
    sync_set_add(&restore->transaction->unsynced, folder);
}

// Takes away what is at the path now. A folder must be empty, unless it is set aside.
static bool clear(Restore *restore, Cursor *cursor, size_t index, Error *error) {
    MergeStep *step = &restore->merge->steps[index];
    int folder = open_to_change(restore, cursor, index, error);
    if (folder < 0)
        return false;
    if (restore_sets_aside(step)) {
        if (!aside_put(restore->aside, restore->transaction, folder, step->path, step->path)) {
            restore_leave_alone(restore, index, "no snapshot has it, and it cannot be moved aside");
            return true;
        }
    } else if (unlinkat(folder, path_name(step->path), entry_is_folder(&step->now) ? AT_REMOVEDIR : 0) != 0) {
        if (errno != ENOTEMPTY && errno != EEXIST)
            return error_errno(error, "cannot remove %s", step->path);
        // Each file goes by its own step, so one that has appeared since stays, and keeps the folder.
        restore_leave_alone(restore, index, "not empty");
        // It is no conflict that this very run has set something aside there.
        if (strcmp(step->path, ASIDE_NAME) == 0)
            step->verdict = VERDICT_NONE;
        return true;
    }
    note_change(restore, folder);
    restore->states[index].is_cleared = true;
    return true;
}

static bool is_due_to_go(const Restore *restore, size_t index, Stage stage) {
    const MergeStep *step = &restore->merge->steps[index];
    if (restore->order[index].removal != stage || restore->states[index].is_cleared || !step->now.kind)
        return false;
    if (order_needs_removal(step) || stage == STAGE_DATABASE_OUT)
        return true;
    // A file that makes way for another is set aside at the last moment.
    return restore_sets_aside(step) && entry_is_folder(&step->now);
}

static bool remove_file(Restore *restore, Cursor *cursor, size_t index, Stage stage, Error *error) {
    if (!is_due_to_go(restore, index, stage) || entry_is_folder(&restore->merge->steps[index].now))
        return true;
    return clear(restore, cursor, index, error);
}

static bool remove_folder(Restore *restore, Cursor *cursor, size_t index, Stage stage, Error *error) {
    if (!is_due_to_go(restore, index, stage) || !entry_is_folder(&restore->merge->steps[index].now))
        return true;
    return clear(restore, cursor, index, error);
}

// Whether nothing is at the path, as far as the steps done so far go.
static bool is_vacant(const Restore *restore, size_t index) {
    return !restore->merge->steps[index].now.kind || restore->states[index].is_cleared;
}

static bool is_new_folder(const Restore *restore, size_t index) {
    const MergeStep *step = &restore->merge->steps[index];
    if (step->verdict != VERDICT_DO || !entry_is_folder(&step->to) || step->source || step->comes_back)
        return false;
    return !restore->states[index].is_made && is_vacant(restore, index);
}

static bool make_folder(Restore *restore, Cursor *cursor, size_t index, Stage stage, Error *error) {
    if (!is_new_folder(restore, index))
        return true;
    const MergeStep *step = &restore->merge->steps[index];
    // Where letter case is ignored, a folder of another spelling, whose files were never judged, fails this.
    int folder = open_to_change(restore, cursor, index, error);
    if (folder < 0)
        return false;
    if (mkdirat(folder, path_name(step->path), S_IRWXU) != 0)
        return error_errno(error, "cannot make %s", step->path);
    note_change(restore, folder);
    restore->states[index].is_made = true;
    return true;
}

// Makes the folders above the target of a move, if nothing that has yet to go stands in their way or in the target's.
static bool make_way(Restore *restore, Cursor *cursor, size_t index) {
    if (!is_vacant(restore, index))
        return false;
    size_t parent = restore->merge->steps[index].parent;
    if (restore->states[parent].stays || restore->states[parent].is_made)
        return true;
    // A folder above that has yet to leave would take the target with it.
    if (restore->merge->steps[parent].now.kind || !is_new_folder(restore, parent))
        return false;
    if (!make_way(restore, cursor, parent))
        return false;
    return make_folder(restore, cursor, parent, STAGE_FILES, &(Error){0});
}

// Moves the source of a move out: straight to its target if that is free, and otherwise aside until it is.
static bool start_move(Restore *restore, Cursor *cursor, size_t index, Error *error) {
    const MergeStep *target = &restore->merge->steps[index], *source = &restore->merge->steps[target->source];
    int from = open_to_change(restore, cursor, target->source, error);
    if (from < 0)
        return false;
    AUTO_CURSOR Cursor second = {.merge = restore->merge, .project = restore->project};
    if (target->now.kind || !make_way(restore, &second, index)) {
        AUTO_FREE char *waiting = path_join(ASIDE_WAITING, target->path);
        if (!aside_put(restore->aside, restore->transaction, from, source->path, waiting))
            return error_errno(error, "cannot move %s", source->path);
        restore->states[index].is_detoured = true;
    } else {
        int to = open_to_change(restore, &second, index, error);
        if (to < 0)
            return false;
        if (!copy_rename(from, path_name(source->path), to, path_name(target->path)))
            return error_errno(error, "cannot move %s", source->path);
        note_change(restore, from);
        note_change(restore, to);
        restore->states[index].is_made = true;
    }
    restore->states[target->source].is_cleared = true;
    return true;
}

static bool move_out(Restore *restore, Cursor *cursor, size_t source, Stage stage, Error *error) {
    size_t target = restore->merge->steps[source].target;
    if (!target)
        return true;
    // It may lie in a folder that is to leave too. That is still there, since the innermost go first.
    restore->states[source].is_cleared = false;
    if (start_move(restore, cursor, target, error))
        return true;
    restore_leave_alone(restore, target, "it cannot be moved back");
    return false;
}

// Brings in what lies aside: since an earlier change, or since the first stage of this one.
static bool bring_back(Restore *restore, Cursor *cursor, size_t index, Error *error) {
    const MergeStep *step = &restore->merge->steps[index];
    if (!is_vacant(restore, index) && !clear(restore, cursor, index, error))
        return false;
    if (step->verdict != VERDICT_DO)
        return true;
    int folder = open_to_change(restore, cursor, index, error);
    if (folder < 0)
        return false;
    uint64_t inode = step->source ? restore->merge->steps[step->source].now.inode : step->to.inode;
    if (!aside_take(restore->aside, restore->transaction, folder, step->path, inode))
        return error_errno(error, "cannot move %s back", step->path);
    restore->states[index].is_made = true;
    return true;
}

static bool put_draft(Restore *restore, Cursor *cursor, size_t index, Error *error) {
    const MergeStep *step = &restore->merge->steps[index];
    StepState *state = &restore->states[index];
    if (restore_sets_aside(step) && !state->is_cleared && !clear(restore, cursor, index, error))
        return false;
    if (step->verdict != VERDICT_DO)
        return true;
    int folder = open_to_change(restore, cursor, index, error);
    if (folder < 0)
        return false;
    // The anchor is above the folder, so the cursor has it open.
    int anchor = cursor_folder(cursor, state->anchor);
    if (renameat(anchor, state->draft, folder, path_name(step->path)) != 0)
        return error_errno(error, "%s: cannot write", step->path);
    note_change(restore, anchor);
    note_change(restore, folder);
    memory_release(&state->draft);
    state->is_made = true;
    return true;
}

static bool create(Restore *restore, Cursor *cursor, size_t index, Stage stage, Error *error) {
    const StepState *state = &restore->states[index];
    if (state->is_made || restore->order[index].creation != stage)
        return true;
    if (state->is_detoured || restore->merge->steps[index].comes_back)
        return bring_back(restore, cursor, index, error);
    if (state->draft)
        return put_draft(restore, cursor, index, error);
    return make_folder(restore, cursor, index, stage, error);
}

// A folder gets its mode last, since that might have forbidden the work in it.
static bool set_mode(Restore *restore, Cursor *cursor, size_t index, Stage stage, Error *error) {
    MergeStep *step = &restore->merge->steps[index];
    bool came_whole = step->source || step->comes_back || restore->states[index].came_along;
    if (!entry_is_folder(&step->to) || came_whole)
        return true;
    Opened *folder = cursor_enter(cursor, index);
    if (!folder)
        return error_errno(error, "cannot open %s", step->path);
    folder->unlocked = false; // or leaving it would put the old mode back
    if (fchmod(folder->fd, step->to.mode) == 0) {
        note_change(restore, folder->fd);
        return true;
    }
    if (errno != EPERM && errno != EACCES)
        return error_errno(error, "cannot set the mode of %s", step->path);
    step->verdict = VERDICT_CONFLICT;
    step->reason = "its mode is " REFUSED;
    return true;
}

static bool run_step(Restore *restore, Cursor *cursor, size_t index, StepAction *action, Stage stage, Error *error) {
    if (restore->merge->steps[index].verdict != VERDICT_DO || action(restore, cursor, index, stage, error))
        return true;
    return restore_survive(restore, index, error);
}

static bool run_downward(Restore *restore, StepAction *action, Stage stage, Error *error) {
    AUTO_CURSOR Cursor cursor = {.merge = restore->merge, .project = restore->project};
    for (size_t i = 0; i < restore->merge->count; i++)
        if (!run_step(restore, &cursor, i, action, stage, error))
            return false;
    return true;
}

static bool run_upward(Restore *restore, StepAction *action, Stage stage, Error *error) {
    AUTO_CURSOR Cursor cursor = {.merge = restore->merge, .project = restore->project};
    for (size_t i = restore->merge->count; i-- > 0;)
        if (!run_step(restore, &cursor, i, action, stage, error))
            return false;
    return true;
}

static bool lacks_draft(const Restore *restore, size_t index, Stage stage) {
    return restore->order[index].creation == stage && restore_writes_file(restore, index) &&
           !restore->states[index].draft;
}

// After a draft has failed for want of room, with no other waiting: not even one file fits beside the one that it
// replaces. If the store has that one, it goes first.
static bool make_room(Restore *restore, Cursor *cursor, size_t index, Error *error) {
    if (is_vacant(restore, index) || restore_sets_aside(&restore->merge->steps[index]))
        return false;
    return clear(restore, cursor, index, error);
}

// On a disk so full that restore_save wrote no drafts: writes as many as fit, from step `*next` on.
static bool write_more_drafts(Restore *restore, Stage stage, size_t *next, Error *error) {
    AUTO_CURSOR Cursor cursor = {.merge = restore->merge, .project = restore->project};
    for (bool has_written = false; *next < restore->merge->count;) {
        if (!lacks_draft(restore, *next, stage)) {
            ++*next;
            continue;
        }
        if (restore_write_draft(restore, &cursor, *next, error)) {
            has_written = true;
            continue;
        }
        bool is_full = reserve_would_help(error);
        if (is_full && has_written)
            return true;
        if (is_full && make_room(restore, &cursor, *next, error))
            continue;
        if (!restore_survive(restore, *next, error))
            return false;
    }
    return true;
}

// What depends on a step that was left alone is left too. Any first part of the order leaves a unit valid.
static bool follow_unit(Restore *restore, Cursor *cursor, size_t index, Stage stage, Error *error) {
    size_t unit = restore->order[index].unit;
    if (unit && restore->states[unit].stalled_at < stage)
        restore_leave_alone(restore, index, "what it belongs with was left alone");
    return true;
}

// Finds a change to any part of a unit before the first part is touched.
static bool check_unit(Restore *restore, Cursor *cursor, size_t index, Stage stage, Error *error) {
    const StepOrder *order = &restore->order[index];
    const StepState *state = &restore->states[index];
    if (!order->unit || state->is_made || state->is_cleared || !restore->merge->steps[index].now.kind)
        return true;
    if (open_to_change(restore, cursor, index, error) >= 0)
        return true;
    restore->states[order->unit].stalled_at = STAGE_FILES;
    return false;
}

static bool run_stage(Restore *restore, Stage stage, Error *error) {
    if (stage == STAGE_DATABASE_OUT && !run_downward(restore, check_unit, stage, error))
        return false;
    if (!run_downward(restore, follow_unit, stage, error))
        return false;
    if (!run_downward(restore, remove_file, stage, error))
        return false;
    if (!run_upward(restore, remove_folder, stage, error))
        return false;
    for (size_t next = 0; next < restore->merge->count;) {
        if (!write_more_drafts(restore, stage, &next, error))
            return false;
        // A draft's contents reach the disk before its name does, and so does the stage before this one.
        if (!transaction_sync(restore->transaction, error))
            return false;
        if (!run_downward(restore, create, stage, error))
            return false;
    }
    return transaction_sync(restore->transaction, error);
}

bool restore_act(Restore *restore, Error *error) {
    transaction_require_acting(restore->transaction);
    if (!run_upward(restore, move_out, STAGE_CLEAR, error))
        return false;
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        if (!run_stage(restore, stage, error))
            return false;
    return run_upward(restore, set_mode, STAGE_COUNT, error);
}
