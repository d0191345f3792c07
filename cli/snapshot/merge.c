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
    Merge *merge;
    size_t folders[TREE_MAX_DEPTH + 2]; // at each depth, the step of the folder that is being visited
    bool *matched;                      // for each requested path, whether a change lies there
} Merger;

bool merge_is_final(const MergeStep *step) {
    return step->now.omitted && step->now.omitted != OMITTED_REBUILDABLE && step->now.omitted != OMITTED_SPECIAL;
}

static void set_verdict(MergeStep *step, Verdict verdict, const char *reason) {
    step->verdict = verdict;
    step->reason = reason;
}

// Whether a changed path was asked for. Notes each requested path that covers it.
static bool match_requested(const Merger *merger, const char *path) {
    const StringList *paths = merger->request->paths;
    bool is_requested = paths->count == 0;
    for (size_t i = 0; i < paths->count; i++) {
        if (strcmp(paths->items[i], ".") == 0 || path_below(path, paths->items[i])) {
            merger->matched[i] = true;
            is_requested = true;
        }
    }
    return is_requested;
}

// Whether the path already is what the step would make it.
static bool is_done(const Merger *merger, const MergeStep *step) {
    const Entry *to = &step->to, *now = &step->now;
    if (entry_same(to, now))
        return true;
    if (to->kind != ENTRY_FILE || now->kind != ENTRY_FILE)
        return false;
    if (to->omitted || !now->omitted || to->mode != now->mode || to->size != now->size)
        return false;
    // The snapshot left this file's contents out, so only reading it can tell.
    AUTO_CLOSE int fd = copy_open_below(merger->request->project, step->path);
    if (fd < 0)
        return false;
    uint64_t size = now->size;
    Hash hash;
    if (!objects_put_file(merger->store, NULL, fd, &size, &hash, &(Error){0}))
        return false;
    return hash_equal(&hash, &to->hash);
}

// A file whose contents were left out is known by its status, but a clone's files have inodes of their own.
static bool looks_like_clone_of(const Entry *clone, const Entry *original) {
    if (!clone->omitted && !original->omitted)
        return false;
    if (clone->kind != original->kind || clone->mode != original->mode)
        return false;
    return clone->inode != original->inode && clone->size == original->size && clone->modified == original->modified;
}

// Whether nobody else has changed the path since `from`.
static bool is_untouched(const Merger *merger, const MergeStep *step, const Entry *from) {
    const Entry *to = &step->to, *now = &step->now;
    if (entry_same(from, now) || git_index_equal(merger->store, step->path, from, now))
        return true;
    // A folder's own mode matters only if it stays, and its owner's bits are raised while work goes on in it.
    if (entry_is_folder(from) && entry_is_folder(now))
        return !entry_is_folder(to) || (from->mode | S_IRWXU) == (now->mode | S_IRWXU);
    // An earlier attempt may have stopped half way between a file and a folder: with neither there, or with a new
    // folder that has yet to get its mode.
    if (merger->request->is_resumed && entry_is_folder(from) != entry_is_folder(to)) {
        if (!now->kind || (entry_is_folder(now) && entry_is_folder(to)))
            return true;
    }
    return merger->request->is_apply && looks_like_clone_of(from, now);
}

static const char *describe_conflict(const Entry *from, const Entry *now) {
    if (!now->kind)
        return "deleted since";
    return from->kind ? "changed since" : "created since";
}

// What no snapshot has may be the only copy of a large file that the session moved. An apply may replace such a file,
// since it asks first, but never a folder that could not be listed.
static bool needs_force(const MergeRequest *request, const MergeStep *step) {
    return merge_is_final(step) && (!request->is_apply || entry_is_folder(&step->now));
}

// Leaves the step VERDICT_NONE if there is nothing to do.
static void judge(const Merger *merger, MergeStep *step, const Entry *from) {
    const MergeRequest *request = merger->request;
    const Entry *to = &step->to, *now = &step->now;
    if (entry_same(from, to))
        return;
    if (!match_requested(merger, step->path))
        return;
    if (is_done(merger, step))
        return;
    bool is_touched = !is_untouched(merger, step, from);
    // Both sides made a folder here, so only what they put in it can be in conflict.
    if (is_touched && entry_is_folder(to) && entry_is_folder(now) && !entry_is_folder(from))
        return;
    if (is_touched && git_file_may_differ(merger->store, step, from))
        return;
    Risk risk = RISK_NONE;
    if (request->is_apply && !request->takes_flagged)
        risk = risk_of_change(merger->store, step->path, from, to);
    // An undo restores nothing in a rebuildable folder: half of a node_modules is worse than either whole.
    if (!request->is_apply && merger->merge->steps[step->rebuildable].to.flags & ENTRY_REBUILDABLE)
        set_verdict(step, VERDICT_LOST, omission_describe(OMITTED_REBUILDABLE));
    else if (to->omitted)
        set_verdict(step, VERDICT_LOST, omission_describe(to->omitted));
    else if (risk)
        set_verdict(step, VERDICT_HELD, risk_describe(risk));
    else if (is_touched && !request->force)
        set_verdict(step, VERDICT_CONFLICT, describe_conflict(from, now));
    else if (needs_force(request, step) && !request->force)
        set_verdict(step, to->kind ? VERDICT_CONFLICT : VERDICT_KEPT, "no snapshot has what is there now");
    else
        set_verdict(step, VERDICT_DO, NULL);
}

// Moves the steps in memory, so no pointer to one outlives this.
static MergeStep *add_step(Merger *merger, const char *path, size_t depth, const Entry *entries) {
    Merge *merge = merger->merge;
    // The array doubles whenever the count is a power of two.
    if ((merge->count & (merge->count - 1)) == 0)
        merge->steps = memory_resize(merge->steps, 2 * merge->count + 1, sizeof *merge->steps);
    size_t index = merge->count++;
    merger->folders[depth] = index;
    MergeStep *step = &merge->steps[index];
    *step = (MergeStep){.path = string_copy(path), .to = entries[TO], .now = entries[NOW], .end = index + 1};
    if (depth == 0)
        return step;
    step->parent = merger->folders[depth - 1];
    const MergeStep *parent = &merge->steps[step->parent];
    step->rebuildable = parent->rebuildable;
    if (!step->rebuildable && (entries[FROM].flags | entries[TO].flags) & ENTRY_REBUILDABLE)
        step->rebuildable = index;
    step->repository = strcasecmp(path_name(path), ".git") == 0 ? index : parent->repository;
    return step;
}

// The same, down to all that a folder holds.
static bool is_identical(const Entry *first, const Entry *second) {
    return entry_same(first, second) && (!entry_is_folder(first) || hash_equal(&first->hash, &second->hash));
}

static bool is_unlisted_folder(const Entry *entry) {
    return entry_is_folder(entry) && entry->omitted;
}

// Whether an earlier attempt was cut short while it wrote this file.
static bool is_stale_draft(const Merger *merger, const char *path, const Entry *entries) {
    if (entries[FROM].kind || entries[TO].kind || entries[NOW].kind != ENTRY_FILE)
        return false;
    return strcmp(path_name(path), merger->request->draft) == 0;
}

// Whether a file in a repository is now as it was in neither snapshot.
static bool is_later_git_change(const Merger *merger, const char *path, const Entry *entries) {
    const Entry *now = &entries[NOW];
    if (entry_is_folder(now) || entry_same(&entries[FROM], now) || entry_same(&entries[TO], now))
        return false;
    return !git_index_equal(merger->store, path, &entries[FROM], now);
}

static Visit visit_path(void *context, const char *path, size_t depth, const Entry *entries, Error *error) {
    Merger *merger = context;
    const Entry *from = &entries[FROM], *to = &entries[TO], *now = &entries[NOW];
    if (is_stale_draft(merger, path, entries)) {
        set_verdict(add_step(merger, path, depth, entries), VERDICT_DO, NULL);
        return VISIT_SKIP;
    }
    if (depth > 0) {
        MergeStep *parent = &merger->merge->steps[merger->folders[depth - 1]];
        if (parent->repository && is_later_git_change(merger, path, entries))
            merger->merge->steps[parent->repository].has_moved_on = true;
        // Nothing here is to change. A folder that someone else has changed is entered even so, since a repository in
        // it may have moved on.
        if (is_identical(from, to) && (!entry_is_folder(now) || is_identical(from, now))) {
            parent->is_occupied |= now->kind != ENTRY_ABSENT;
            return VISIT_SKIP;
        }
    }
    MergeStep *step = add_step(merger, path, depth, entries);
    judge(merger, step, from);
    // An agent's file must never run as the caller.
    if (merger->request->is_apply && to->kind == ENTRY_FILE)
        step->to.mode &= ~(S_ISUID | S_ISGID);
    if (is_unlisted_folder(now) && step->verdict == VERDICT_NONE && !entry_same(to, now))
        set_verdict(step, VERDICT_CONFLICT, omission_describe(now->omitted));
    return is_unlisted_folder(to) || is_unlisted_folder(now) ? VISIT_SKIP : VISIT_ENTER;
}

// What will be at the path afterwards.
static const Entry *outcome(const MergeStep *step) {
    return step->verdict == VERDICT_DO ? &step->to : &step->now;
}

// From the leaves up: a folder that is needed gets made, and one that still holds something stays.
static void settle_upward(Merge *merge) {
    for (size_t i = merge->count; i-- > 0;) {
        MergeStep *step = &merge->steps[i];
        bool is_missing_folder = !step->now.kind && entry_is_folder(&step->to);
        if (step->verdict == VERDICT_NONE && step->has_work && is_missing_folder)
            set_verdict(step, VERDICT_DO, NULL);
        if (step->verdict == VERDICT_DO && step->is_occupied && !entry_is_folder(&step->to))
            set_verdict(step, step->to.kind ? VERDICT_CONFLICT : VERDICT_NONE,
                        "a folder with other files is in the way");
        step->has_work |= step->verdict == VERDICT_DO;
        if (i == 0)
            break;
        MergeStep *parent = &merge->steps[step->parent];
        parent->has_work |= step->has_work;
        parent->is_occupied |= outcome(step)->kind != ENTRY_ABSENT;
        if (step->end > parent->end)
            parent->end = step->end;
    }
}

// From the top down: nothing can be made in a folder that will not be there.
static void settle_downward(Merge *merge) {
    for (size_t i = 1; i < merge->count; i++) {
        MergeStep *step = &merge->steps[i];
        const MergeStep *parent = &merge->steps[step->parent];
        if (step->verdict != VERDICT_DO || !step->to.kind || entry_is_folder(outcome(parent)))
            continue;
        if (parent->verdict > VERDICT_DO)
            set_verdict(step, parent->verdict, parent->reason);
        else
            set_verdict(step, VERDICT_CONFLICT, "its folder is now something else");
    }
}

void merge_settle(Merge *merge) {
    for (size_t i = 0; i < merge->count; i++)
        merge->steps[i].has_work = false;
    settle_upward(merge);
    settle_downward(merge);
}

bool merge_compute(ObjectStore *store, const MergeRequest *request, Merge *merge, Error *error) {
    AUTO_FREE bool *matched = memory_allocate(request->paths->count + 1, sizeof *matched);
    Merger merger = {.store = store, .request = request, .merge = merge, .matched = matched};
    Snapshot snapshots[] = {[FROM] = request->from, [TO] = request->to, [NOW] = request->now};
    if (!snapshot_visit(store, snapshots, COUNT_OF(snapshots), visit_path, &merger, error))
        return false;
    for (size_t i = 0; i < request->paths->count; i++)
        if (!matched[i])
            return error_set(error, "nothing was changed at %s; `sandvault diff --stat` lists what was",
                             request->paths->items[i]);
    git_keep_repositories_whole(merge);
    merge_settle(merge);
    return true;
}

size_t merge_count(const Merge *merge, Verdict verdict) {
    size_t count = 0;
    for (size_t i = 0; i < merge->count; i++)
        count += merge->steps[i].verdict == verdict;
    return count;
}

void merge_free(Merge *merge) {
    for (size_t i = 0; i < merge->count; i++)
        free(merge->steps[i].path);
    free(merge->steps);
    *merge = (Merge){0};
}
