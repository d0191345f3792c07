#include "cli/snapshot/restore_state.h"

bool restore_sets_aside(const MergeStep *step) {
    if (step->verdict != VERDICT_DO || !step->now.kind)
        return false;
    return step->sets_aside || merge_is_final(step);
}

bool restore_writes_file(const Restore *restore, size_t index) {
    const MergeStep *step = &restore->merge->steps[index];
    if (step->verdict != VERDICT_DO || restore->states[index].is_made)
        return false;
    return step->to.kind && !entry_is_folder(&step->to) && !step->source && !step->comes_back;
}

static void leave_one_alone(Restore *restore, size_t index, const char *reason) {
    MergeStep *step = &restore->merge->steps[index];
    const StepState *state = &restore->states[index];
    bool is_done = step->to.kind ? state->is_made : state->is_cleared;
    if (step->verdict != VERDICT_DO || is_done)
        return;
    step->verdict = VERDICT_CONFLICT;
    step->reason = reason;
    const StepOrder *order = &restore->order[index];
    Stage stage = step->to.kind ? order->creation : order->removal;
    if (order->unit && stage < restore->states[order->unit].stalled_at)
        restore->states[order->unit].stalled_at = stage;
}

void restore_leave_alone(Restore *restore, size_t top, const char *reason) {
    for (size_t i = top; i < restore->merge->steps[top].end; i++)
        leave_one_alone(restore, i, reason);
}

bool restore_survive(Restore *restore, size_t step, const Error *error) {
    switch (error->code) {
    case EACCES:
    case EPERM:
    case EBUSY:
    case EROFS:
    case EXDEV:
        // What another user owns, or is mounted on, would fail again on every run, and must not hold the rest up.
        restore_leave_alone(restore, step, REFUSED);
        return true;
    case ENOENT:
    case ELOOP:
    case ENOTDIR:
    case EISDIR:
    case EEXIST:
        restore_leave_alone(restore, step, CHANGED);
        return true;
    default:
        return false;
    }
}
