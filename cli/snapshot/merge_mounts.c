// Mounts in the project. A snapshot takes in what is mounted, so a mount that comes or goes looks like files that were
// added or deleted. An overlay shows the folder beneath a mount, so deleting that looks like deleting what is mounted.
#include "cli/snapshot/merger.h"

// What a mount means for the paths at and below it.
typedef enum {
    MOUNT_NONE,    // there is none, or the same one has been there throughout
    MOUNT_SPARED,  // the changes are not about what is there, and none is made
    MOUNT_CHANGED, // it has come or gone since
    MOUNT_UNSEEN,  // the session's view showed what it covers
    MOUNT_COPIED,  // the session's view had a copy of it
} MountRule;

static bool is_mounted(const Entry *entry) {
    return entry->flags & ENTRY_MOUNTED;
}

// Older snapshots do not mark mounts, so with a mark on one side alone the inode decides.
static bool is_same_mount(const Entry *first, const Entry *second) {
    if (!is_mounted(first) && !is_mounted(second))
        return true;
    if (first->kind != second->kind || first->inode != second->inode)
        return false;
    bool both_have_digests = is_mounted(first) && is_mounted(second) && entry_is_folder(first);
    return !both_have_digests || first->links == second->links;
}

static MountRule rule_for_undo(const MergeStep *step) {
    if (!is_same_mount(&step->from, &step->to))
        return MOUNT_SPARED;
    return is_same_mount(&step->from, &step->now) ? MOUNT_NONE : MOUNT_CHANGED;
}

// `to` is made from the view, and says nothing of mounts.
static MountRule rule_for_apply(const MergeRequest *request, const MergeStep *step) {
    const Entry *from = &step->from, *now = &step->now;
    if (!is_mounted(from) && !is_mounted(now))
        return MOUNT_NONE;
    // With overlayfs, `from` is of the project itself. With a clone it is of the clone, whose inodes are its own.
    if (request->is_overlay && (is_mounted(from) || is_same_mount(from, now)))
        return MOUNT_UNSEEN;
    if (!is_mounted(now))
        return MOUNT_NONE;
    return step->to.kind == now->kind ? MOUNT_COPIED : MOUNT_SPARED;
}

static MountRule find_rule(const MergeRequest *request, const MergeStep *step, MountRule above) {
    if (above != MOUNT_NONE && above != MOUNT_COPIED)
        return above;
    MountRule own = request->is_apply ? rule_for_apply(request, step) : rule_for_undo(step);
    return own ? own : above;
}

static void overrule(const MergeRequest *request, MergeStep *step, MountRule rule) {
    bool deletes = !step->to.kind || (step->now.kind && entry_is_folder(&step->now) != entry_is_folder(&step->to));
    bool only_sets_mode = entry_is_folder(&step->now) && entry_is_folder(&step->to);
    if (rule == MOUNT_SPARED)
        step_set_verdict(step, VERDICT_SPARED, request->is_apply ? "a mount" : "a mount came or went here");
    else if (rule == MOUNT_UNSEEN && (!step->to.kind || only_sets_mode))
        step_set_verdict(step, VERDICT_SPARED, "a mount, which the session did not see");
    else if (rule == MOUNT_CHANGED)
        step_set_verdict(step, VERDICT_CONFLICT, "a mount has come or gone here since");
    else if (step->verdict != VERDICT_DO)
        return;
    else if (is_mounted(&step->now) && !only_sets_mode)
        step_set_verdict(step, VERDICT_CONFLICT, "a mount, which cannot be replaced");
    else if (rule == MOUNT_UNSEEN && (deletes || !request->force))
        step_set_verdict(step, VERDICT_CONFLICT, "in a mount, which the session did not see");
    else if (rule == MOUNT_COPIED && deletes && !request->force)
        step_set_verdict(step, step->to.kind ? VERDICT_CONFLICT : VERDICT_KEPT, "in a mount");
}

void mounts_overrule(const MergeRequest *request, Merge *merge) {
    AUTO_FREE MountRule *rules = memory_allocate(merge->count, sizeof *rules);
    for (size_t i = 1; i < merge->count; i++) {
        MergeStep *step = &merge->steps[i];
        rules[i] = find_rule(request, step, rules[step->parent]);
        step->mount = rules[i] == rules[step->parent] ? merge->steps[step->parent].mount : i;
        if (step->verdict != VERDICT_NONE)
            overrule(request, step, rules[i]);
    }
}
