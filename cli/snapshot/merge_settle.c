// What one step's verdict means for others: for the folders above it, for what lies below it, and for its ties.
#include "cli/snapshot/merger.h"

// Ties and folders pass verdicts to each other in rounds. Only a project built for the purpose needs more than a few.
enum { MAX_ROUNDS = 16 };

const char *merge_keep_text(Merge *merge, char *text) {
    list_adopt(&merge->texts, text);
    return text;
}

// Tied steps are a disjoint-set forest, whose root stands for all of them.
static size_t find_root(Merge *merge, size_t index) {
    MergeStep *steps = merge->steps;
    while (steps[index].tie != index) {
        steps[index].tie = steps[steps[index].tie].tie;
        index = steps[index].tie;
    }
    return index;
}

void merge_tie(Merge *merge, size_t first, size_t second) {
    merge->steps[first].is_tied = true;
    merge->steps[second].is_tied = true;
    size_t root = find_root(merge, first);
    merge->steps[find_root(merge, second)].tie = root;
}

void merge_drop_unrequested(Merge *merge) {
    MergeStep *steps = merge->steps;
    for (size_t i = 0; i < merge->count; i++)
        if (steps[i].is_tied && steps[i].is_requested)
            steps[find_root(merge, i)].is_requested = true;
    for (size_t i = 0; i < merge->count; i++)
        if (steps[i].is_tied && !steps[find_root(merge, i)].is_requested)
            step_set_verdict(&steps[i], VERDICT_NONE, NULL);
}

// For each set of tied steps, the one that best says why they are left.
typedef struct {
    const MergeStep *obstacle;
    bool has_work;
} Tie;

static int rank_obstacle(const MergeStep *step) {
    static const int ranks[VERDICT_COUNT] = {
        [VERDICT_SPARED] = 1, [VERDICT_KEPT] = 1, [VERDICT_HELD] = 2, [VERDICT_LOST] = 3, [VERDICT_CONFLICT] = 4};
    return step ? ranks[step->verdict] : 0;
}

static void follow_obstacle(Merge *merge, MergeStep *step, const MergeStep *obstacle) {
    if (obstacle->verdict == VERDICT_HELD) {
        step_set_verdict(step, VERDICT_HELD, obstacle->reason);
        return;
    }
    const char *reason = obstacle->reason;
    if (step != obstacle)
        reason = merge_keep_text(merge, string_format("%s: %s", obstacle->path, reason));
    step_set_verdict(step, VERDICT_CONFLICT, reason);
}

// If one of several tied steps is not done, none is.
static void settle_ties(Merge *merge) {
    AUTO_FREE Tie *ties = memory_allocate(merge->count, sizeof *ties);
    for (size_t i = 0; i < merge->count; i++) {
        const MergeStep *step = &merge->steps[i];
        if (!step->is_tied)
            continue;
        Tie *tie = &ties[find_root(merge, i)];
        tie->has_work |= step->verdict == VERDICT_DO;
        if (rank_obstacle(step) > rank_obstacle(tie->obstacle))
            tie->obstacle = step;
    }
    for (size_t i = 0; i < merge->count; i++) {
        MergeStep *step = &merge->steps[i];
        const Tie *tie = step->is_tied ? &ties[find_root(merge, i)] : NULL;
        if (!tie || !tie->obstacle || step->verdict == VERDICT_NONE || step->verdict == VERDICT_CONFLICT)
            continue;
        // Steps that are all left for a harmless reason need no conflict.
        if (!tie->has_work && rank_obstacle(tie->obstacle) == 1)
            continue;
        follow_obstacle(merge, step, tie->obstacle);
    }
}

// What will be at the path afterwards.
static const Entry *outcome(const MergeStep *step) {
    return step->verdict == VERDICT_DO ? &step->to : &step->now;
}

// A rename takes a folder away with all that it holds.
static bool leaves_by_rename(const MergeStep *step) {
    return step->sets_aside || step->target;
}

// From the leaves up: a folder that is needed gets made, and one that still holds something stays. This and the
// next return whether they stopped a tied step, which calls for another round.
static bool settle_upward(Merge *merge) {
    bool has_changed = false;
    for (size_t i = 0; i < merge->count; i++)
        merge->steps[i].has_work = false;
    for (size_t i = merge->count; i-- > 0;) {
        MergeStep *step = &merge->steps[i];
        bool is_missing_folder = !step->now.kind && entry_is_folder(&step->to);
        if (step->verdict == VERDICT_NONE && step->has_work && is_missing_folder)
            step_set_verdict(step, VERDICT_DO, NULL);
        bool is_blocked = step->is_occupied && !entry_is_folder(&step->to) && !leaves_by_rename(step);
        if (step->verdict == VERDICT_DO && is_blocked) {
            step_set_verdict(step, step->to.kind ? VERDICT_CONFLICT : VERDICT_NONE,
                             "a folder with other files is in the way");
            has_changed |= step->is_tied;
        }
        step->has_work |= step->verdict == VERDICT_DO;
        if (i == 0)
            break;
        MergeStep *parent = &merge->steps[step->parent];
        parent->has_work |= step->has_work;
        parent->is_occupied |= outcome(step)->kind != ENTRY_ABSENT;
        if (step->end > parent->end)
            parent->end = step->end;
    }
    return has_changed;
}

// From the top down: nothing can be made in a folder that will not be there, or that was to be emptied by a move.
static bool settle_downward(Merge *merge) {
    bool has_changed = false;
    for (size_t i = 1; i < merge->count; i++) {
        MergeStep *step = &merge->steps[i];
        const MergeStep *parent = &merge->steps[step->parent];
        if (step->verdict != VERDICT_DO || !step->to.kind)
            continue;
        bool is_still_full = parent->target && parent->verdict != VERDICT_DO;
        if (entry_is_folder(outcome(parent)) && !is_still_full)
            continue;
        if (parent->verdict > VERDICT_DO)
            step_set_verdict(step, parent->verdict, parent->reason);
        else
            step_set_verdict(step, VERDICT_CONFLICT, "its folder is now something else");
        has_changed |= step->is_tied;
    }
    return has_changed;
}

static void give_up_ties(Merge *merge) {
    for (MergeStep *step = merge->steps; step < merge->steps + merge->count; step++)
        if (step->is_tied && step->verdict == VERDICT_DO)
            step_set_verdict(step, VERDICT_CONFLICT, "depends on too many other moves");
}

void merge_settle(Merge *merge) {
    bool has_changed = true;
    for (int round = 0; has_changed; round++) {
        if (round == MAX_ROUNDS)
            give_up_ties(merge);
        settle_ties(merge);
        has_changed = settle_upward(merge);
        has_changed |= settle_downward(merge);
    }
}
