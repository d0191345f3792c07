#include "cli/snapshot/merge.h"

#include <stdlib.h>
#include <strings.h>

#include "cli/fs/copy.h"
#include "cli/snapshot/git_index.h"
#include "cli/snapshot/risk_rank.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"

enum { FROM, TO, NOW };

typedef struct {
    ObjectStore *store;
    const MergeRequest *request;
    Merge *plan;
    size_t folders[TREE_MAX_DEPTH + 2]; // the step of the open folder at each depth
    bool *matched;                      // for each requested path, whether a change lies there
} Planner;

bool merge_is_final(const MergeStep *step) {
    return step->now.omitted && step->now.omitted != OMITTED_REBUILDABLE && step->now.omitted != OMITTED_SPECIAL;
}

static void rule(MergeStep *step, Verdict verdict, const char *reason) {
    step->verdict = verdict;
    step->reason = reason;
}

static bool is_requested(const Planner *planner, const char *path) {
    const StringList *paths = planner->request->paths;
    bool requested = paths->count == 0;
    for (size_t i = 0; i < paths->count; i++)
        if (strcmp(paths->items[i], ".") == 0 || path_below(path, paths->items[i]))
            requested = planner->matched[i] = true;
    return requested;
}

static bool is_done(const Planner *planner, const MergeStep *step) {
    const Entry *to = &step->to, *now = &step->now;
    if (entry_same(to, now))
        return true;
    if (to->kind != ENTRY_FILE || now->kind != ENTRY_FILE || to->omitted || !now->omitted || to->mode != now->mode ||
        to->size != now->size)
        return false;
    // The snapshot knows this file by its status alone, so read it.
    AUTO_CLOSE int fd = copy_open_below(planner->request->project, step->path);
    Hash hash;
    return fd >= 0 && objects_put_file(planner->store, NULL, fd, &(uint64_t){now->size}, &hash, &(Error){0}) &&
           hash_equal(&hash, &to->hash);
}

static bool is_untouched(const Planner *planner, const MergeStep *step, const Entry *from) {
    const Entry *now = &step->now;
    const MergeRequest *request = planner->request;
    if (entry_same(from, now) || repository_same_index(planner->store, step->path, from, now))
        return true;
    // A folder's own mode matters only if it stays, and its owner's bits are raised while work goes on in it.
    if (entry_is_folder(from) && entry_is_folder(now))
        return !entry_is_folder(&step->to) || (from->mode | S_IRWXU) == (now->mode | S_IRWXU);
    // Between a file and a folder there is a moment with neither, and a new folder gets its mode last.
    if (request->is_resumed && entry_is_folder(from) != entry_is_folder(&step->to) &&
        (!now->kind || (entry_is_folder(now) && entry_is_folder(&step->to))))
        return true;
    // A clone's files have inodes of their own.
    return request->is_apply && (from->omitted || now->omitted) && from->kind == now->kind && from->mode == now->mode &&
           from->inode != now->inode && from->size == now->size && from->modified == now->modified;
}

static void judge(const Planner *planner, MergeStep *step, const Entry *from) {
    const MergeRequest *request = planner->request;
    const Entry *to = &step->to, *now = &step->now;
    if (entry_same(from, to) || !is_requested(planner, step->path) || is_done(planner, step))
        return;
    bool untouched = is_untouched(planner, step, from);
    if (!untouched && entry_is_folder(to) && entry_is_folder(now) && !entry_is_folder(from))
        return;
    if (!untouched && repository_may_differ(planner->store, step, from))
        return;
    Risk risk = request->is_apply && !request->takes_flagged ? concern_risk(planner->store, step->path, from, to) : 0;
    // Half of a node_modules is worse than either whole.
    if (!request->is_apply && planner->plan->steps[step->rebuildable].to.flags & ENTRY_REBUILDABLE)
        rule(step, VERDICT_LOST, omission_describe(OMITTED_REBUILDABLE));
    else if (to->omitted)
        rule(step, VERDICT_LOST, omission_describe(to->omitted));
    else if (risk)
        rule(step, VERDICT_HELD, risk_describe(risk));
    else if (!untouched && !request->force)
        rule(step, VERDICT_CONFLICT, !now->kind ? "deleted since" : from->kind ? "changed since" : "created since");
    // It may be the only copy of a large file that the session moved.
    else if (merge_is_final(step) && !request->force && (!request->is_apply || entry_is_folder(now)))
        rule(step, to->kind ? VERDICT_CONFLICT : VERDICT_KEPT, "no snapshot has what is there now");
    else
        rule(step, VERDICT_DO, NULL);
}

static MergeStep *add_step(Planner *planner, const char *path, size_t depth, const Entry *entries) {
    Merge *plan = planner->plan;
    if ((plan->count & (plan->count - 1)) == 0)
        plan->steps = memory_resize(plan->steps, 2 * plan->count + 1, sizeof *plan->steps);
    size_t index = planner->folders[depth] = plan->count++;
    MergeStep *step = &plan->steps[index];
    *step = (MergeStep){.path = string_copy(path), .to = entries[TO], .now = entries[NOW], .end = index + 1};
    if (depth == 0)
        return step;
    step->parent = planner->folders[depth - 1];
    const MergeStep *parent = &plan->steps[step->parent];
    bool is_rebuildable = (entries[FROM].flags | entries[TO].flags) & ENTRY_REBUILDABLE;
    step->rebuildable = parent->rebuildable ? parent->rebuildable : is_rebuildable ? index : 0;
    step->repository = strcasecmp(path_name(path), ".git") == 0 ? index : parent->repository;
    return step;
}

static bool is_identical(const Entry *first, const Entry *second) {
    return entry_same(first, second) && (!entry_is_folder(first) || hash_equal(&first->hash, &second->hash));
}

static Visit consider(void *context, const char *path, size_t depth, const Entry *entries, Error *error) {
    Planner *planner = context;
    const Entry *from = &entries[FROM], *to = &entries[TO], *now = &entries[NOW];
    if (!from->kind && !to->kind && now->kind == ENTRY_FILE && strcmp(path_name(path), planner->request->draft) == 0) {
        rule(add_step(planner, path, depth, entries), VERDICT_DO, NULL);
        return VISIT_SKIP;
    }
    MergeStep *parent = depth ? &planner->plan->steps[planner->folders[depth - 1]] : NULL;
    if (parent && parent->repository && !entry_is_folder(now) && !entry_same(from, now) && !entry_same(to, now) &&
        !repository_same_index(planner->store, path, from, now))
        planner->plan->steps[parent->repository].has_moved_on = true;
    if (parent && is_identical(from, to) && (!entry_is_folder(now) || is_identical(from, now))) {
        parent->is_occupied |= now->kind != ENTRY_ABSENT;
        return VISIT_SKIP;
    }
    MergeStep *step = add_step(planner, path, depth, entries);
    judge(planner, step, from);
    if (planner->request->is_apply && to->kind == ENTRY_FILE)
        step->to.mode &= ~(S_ISUID | S_ISGID);
    if (entry_is_folder(now) && now->omitted && !step->verdict && !entry_same(to, now))
        rule(step, VERDICT_CONFLICT, omission_describe(now->omitted));
    return (entry_is_folder(to) && to->omitted) || (entry_is_folder(now) && now->omitted) ? VISIT_SKIP : VISIT_ENTER;
}

static const Entry *outcome(const MergeStep *step) {
    return step->verdict == VERDICT_DO ? &step->to : &step->now;
}

// From the leaves up: a folder that is needed gets made, and one that still holds something stays.
static void settle_upward(Merge *plan) {
    for (size_t i = plan->count; i-- > 0;) {
        MergeStep *step = &plan->steps[i], *parent = &plan->steps[step->parent];
        if (step->has_work && !step->verdict && !step->now.kind && entry_is_folder(&step->to))
            rule(step, VERDICT_DO, NULL);
        if (step->verdict == VERDICT_DO && step->is_occupied && !entry_is_folder(&step->to))
            rule(step, step->to.kind ? VERDICT_CONFLICT : VERDICT_NONE, "a folder with other files is in the way");
        step->has_work |= step->verdict == VERDICT_DO;
        parent->has_work |= step->has_work;
        parent->is_occupied |= i && outcome(step)->kind;
        parent->end = step->end > parent->end ? step->end : parent->end;
    }
}

void merge_settle(Merge *plan) {
    for (size_t i = 0; i < plan->count; i++)
        plan->steps[i].has_work = false;
    settle_upward(plan);
    for (MergeStep *step = plan->steps + 1; step < plan->steps + plan->count; step++) {
        const MergeStep *parent = &plan->steps[step->parent];
        if (step->verdict != VERDICT_DO || !step->to.kind || entry_is_folder(outcome(parent)))
            continue;
        if (parent->verdict > VERDICT_DO)
            rule(step, parent->verdict, parent->reason);
        else
            rule(step, VERDICT_CONFLICT, "its folder is now something else");
    }
}

bool merge_compute(ObjectStore *store, const MergeRequest *request, Merge *plan, Error *error) {
    AUTO_FREE bool *matched = memory_allocate(request->paths->count + 1, sizeof *matched);
    Planner planner = {store, request, plan, .matched = matched};
    if (!snapshot_visit(store, (Snapshot[]){request->from, request->to, request->now}, 3, consider, &planner, error))
        return false;
    for (size_t i = 0; i < request->paths->count; i++)
        if (!matched[i])
            return error_set(error, "nothing was changed at %s; `sandvault diff --stat` lists what was",
                             request->paths->items[i]);
    repository_keep_whole(plan);
    merge_settle(plan);
    return true;
}

size_t merge_count(const Merge *plan, Verdict verdict) {
    size_t count = 0;
    for (size_t i = 0; i < plan->count; i++)
        count += plan->steps[i].verdict == verdict;
    return count;
}

void merge_free(Merge *plan) {
    for (size_t i = 0; i < plan->count; i++)
        free(plan->steps[i].path);
    free(plan->steps);
    *plan = (Merge){0};
}
