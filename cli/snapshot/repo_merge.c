#include "cli/snapshot/repo_merge.h"

#include <stdlib.h>

#include "cli/snapshot/repo_index.h"
#include "cli/snapshot/repo_plan.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

// Each worktree that is read may take a run of git.
enum { MAX_WORKTREES = 1000, MAX_BRANCH_FILE_BYTES = 4096 };

static void plan_free(RepoPlan *plan) {
    for (size_t i = 0; i < plan->count; i++)
        refs_free(&plan->checkouts[i].refs);
    free(plan->checkouts);
    commits_close(&plan->commits);
    for (Side side = 0; side < SIDE_COUNT; side++)
        list_free(&plan->stashes[side]);
    list_free(&plan->update.branches);
    list_free(&plan->update.stash);
}

static bool read_refs(RepoPlan *plan, Error *error) {
    size_t count = 0;
    for (const GitFolder *folder = plan->repository; folder; folder = folder->next)
        count++;
    if (count > MAX_WORKTREES + 1)
        return error_set(error, "it has more than %d worktrees", MAX_WORKTREES);
    plan->checkouts = memory_allocate(count, sizeof *plan->checkouts);
    for (GitFolder *folder = plan->repository; folder; folder = folder->next) {
        Checkout *checkout = &plan->checkouts[plan->count++];
        checkout->folder = folder;
        if (!refs_read(plan->scan, folder, &checkout->refs, error))
            return false;
        checkout->head = refs_find(&checkout->refs, "HEAD");
    }
    plan->update.table = &plan->checkouts[0].refs;
    return true;
}

bool plan_require(RepoPlan *plan, const StringList *wanted, Error *error) {
    AUTO_LIST StringList present = {0};
    plan_add_ids(&plan->stashes[SIDE_NOW], &present);
    for (size_t i = 0; i < plan->count; i++) {
        const RefTable *table = &plan->checkouts[i].refs;
        for (const Ref *ref = table->items; ref < table->items + table->count; ref++)
            if (git_ref_is_id(ref->of[SIDE_NOW]))
                list_add(&present, ref->of[SIDE_NOW]);
    }
    return commits_require(&plan->commits, wanted, &present, error);
}

// Gives the scratch repository the objects of every value that a ref may get.
static bool require_commits(RepoPlan *plan, Error *error) {
    AUTO_LIST StringList wanted = {0};
    for (size_t i = 0; i < plan->count; i++) {
        const RefTable *table = &plan->checkouts[i].refs;
        for (const Ref *ref = table->items; ref < table->items + table->count; ref++) {
            bool may_change = ref_is_changed(ref) || ref_is_private(ref) || plan->update.base == SIDE_TO;
            if (may_change && git_ref_is_id(ref->of[SIDE_TO]) && strcmp(ref->of[SIDE_TO], ref->of[SIDE_NOW]) != 0)
                list_add(&wanted, ref->of[SIDE_TO]);
        }
    }
    if (!commits_open(plan->scan, plan->repository, &plan->commits, error))
        return false;
    return plan_require(plan, &wanted, error);
}

// The shared ref that a symbolic value names, or NULL.
static Ref *follow(const RepoPlan *plan, const char *value) {
    const char *name = git_ref_target(value);
    return name ? refs_find(plan->update.table, name) : NULL;
}

// The commit that a HEAD leads to in one snapshot, or "".
static const char *head_commit(const RepoPlan *plan, const Checkout *checkout, Side side) {
    const char *value = checkout->head->of[side];
    const Ref *branch = follow(plan, value);
    if (branch)
        value = branch->of[side];
    return git_ref_is_id(value) ? value : "";
}

// What the session and the person have done to a checkout, apart from its index.
typedef struct {
    bool is_changed;    // by the session
    bool is_touched;    // by the person
    bool is_their_own;  // they have changed its HEAD or its branch, and the session has not
    bool is_unfinished; // they are in the middle of a rebase or the like
} Activity;

static Activity find_activity(const RepoPlan *plan, const Checkout *checkout) {
    const GitFolder *folder = checkout->folder;
    Activity activity = {.is_changed = folder->is_state_changed, .is_unfinished = folder->is_state_touched};
    const RefTable *table = &checkout->refs;
    for (const Ref *ref = table->items; ref < table->items + table->count; ref++) {
        if (!ref_is_private(ref))
            continue;
        activity.is_changed |= ref_is_changed(ref);
        activity.is_touched |= ref_is_touched(ref);
        activity.is_unfinished |= ref_is_touched(ref) && ref != checkout->head;
    }
    const Ref *head = checkout->head;
    const Ref *wanted = follow(plan, head->of[SIDE_TO]), *current = follow(plan, head->of[SIDE_NOW]);
    activity.is_changed |= wanted && ref_is_changed(wanted);
    activity.is_touched |= (wanted && ref_is_touched(wanted)) || (current && ref_is_touched(current));
    activity.is_their_own = ref_is_touched(head) && !ref_is_changed(head);
    activity.is_their_own |= wanted && ref_is_touched(wanted) && !ref_is_changed(wanted);
    return activity;
}

static bool judge_checkout(const RepoPlan *plan, Checkout *checkout, Error *error) {
    GitFolder *folder = checkout->folder;
    Activity activity = find_activity(plan, checkout);
    checkout->is_changed = activity.is_changed || folder->is_index_changed;
    if (folder != plan->repository && !folder->exists[SIDE_TO]) {
        bool is_used = activity.is_touched || folder->is_index_touched || folder->is_touched || folder->is_held;
        folder->moves = folder->exists[SIDE_FROM] && !is_used;
        return true;
    }
    if (folder != plan->repository && !folder->exists[SIDE_NOW]) {
        folder->moves = !folder->exists[SIDE_FROM];
        return true;
    }
    if (!checkout->is_changed || activity.is_unfinished || activity.is_their_own)
        return true;
    bool force = plan->scan->request->force;
    if (activity.is_touched && !force)
        return true;
    if (folder->is_index_touched &&
        !repo_index_merge(plan->scan, folder, &plan->commits.scratch, &folder->merged_index, error))
        return false;
    folder->moves = force || !folder->is_index_touched || folder->merged_index.kind;
    return true;
}

// A rebase or a bisection detaches HEAD, and notes the branch that it will come back to.
static bool freeze_noted_branches(const RepoPlan *plan, const GitFolder *folder, Error *error) {
    static const char *const files[] = {"rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO_BUFFER Buffer text = {0};
        if (!git_copy_read(plan->scan->store, &folder->of[SIDE_NOW], files[i], MAX_BRANCH_FILE_BYTES, &text, error))
            return false;
        const char *noted = buffer_text(&text);
        AUTO_FREE char *name = string_format("%s%.*s", text_starts_with(noted, "refs/") ? "" : "refs/heads/",
                                             (int)strcspn(noted, "\n"), noted);
        Ref *branch = refs_find(plan->update.table, name);
        if (branch)
            branch->is_frozen = true;
    }
    return true;
}

static bool is_created(const Ref *ref) {
    return !ref->of[SIDE_NOW][0] && ref->of[SIDE_TO][0] && ref_is_changed(ref);
}

static bool remains(const Ref *ref) {
    return ref->of[SIDE_NOW][0] && (ref->of[SIDE_TO][0] || ref_is_touched(ref));
}

// There cannot be both a ref `a` and a ref `a/b`, and no symbolic ref may be left pointing at nothing.
static void freeze_clashes(const RepoPlan *plan) {
    const RefTable *table = plan->update.table;
    for (Ref *ref = table->items; ref < table->items + table->count; ref++) {
        Ref *target = follow(plan, ref->of[SIDE_NOW]);
        if (target && !ref_is_private(ref) && remains(ref) && !target->of[SIDE_TO][0])
            target->is_frozen |= !ref_is_changed(ref) || ref_is_touched(ref);
        AUTO_FREE char *above = string_copy(ref->name);
        for (char *slash = NULL; (slash = strrchr(above, '/'));) {
            *slash = '\0';
            Ref *other = refs_find(table, above);
            if (!other)
                continue;
            ref->is_frozen |= is_created(ref) && remains(other);
            other->is_frozen |= is_created(other) && remains(ref);
        }
    }
}

// Whether the branch that a checkout is to get is another's, or cannot get its value.
static bool lacks_branch(const RepoPlan *plan, const Checkout *checkout) {
    const Ref *head = checkout->head, *branch = follow(plan, head->of[SIDE_TO]);
    if (!branch || !branch->is_frozen || !checkout->folder->exists[SIDE_NOW])
        return false;
    return strcmp(branch->of[SIDE_NOW], branch->of[SIDE_TO]) != 0 || strcmp(head->of[SIDE_NOW], head->of[SIDE_TO]) != 0;
}

// A checkout that stays keeps its branch as it is. That may stop a second checkout, and that one a third.
static bool freeze_checkout(const RepoPlan *plan, const Checkout *checkout, Error *error) {
    Ref *branch = follow(plan, checkout->head->of[SIDE_NOW]);
    if (branch)
        branch->is_frozen = true;
    return freeze_noted_branches(plan, checkout->folder, error);
}

static bool choose_checkouts(const RepoPlan *plan, Error *error) {
    freeze_clashes(plan);
    for (Checkout *checkout = plan->checkouts; checkout < plan->checkouts + plan->count; checkout++) {
        if (!judge_checkout(plan, checkout, error))
            return false;
        if (!checkout->folder->moves && !freeze_checkout(plan, checkout, error))
            return false;
    }
    for (bool has_stopped_one = true; has_stopped_one;) {
        has_stopped_one = false;
        for (Checkout *checkout = plan->checkouts; checkout < plan->checkouts + plan->count; checkout++) {
            if (!checkout->folder->moves || !lacks_branch(plan, checkout))
                continue;
            checkout->folder->moves = false;
            has_stopped_one = true;
            if (!freeze_checkout(plan, checkout, error))
                return false;
        }
    }
    return true;
}

static bool is_ancestor(const RepoPlan *plan, const char *id, const char *tip, bool *answer, Error *error) {
    *answer = false;
    if (!git_ref_is_id(id) || !git_ref_is_id(tip))
        return true;
    AUTO_LIST StringList source = {0};
    AUTO_LIST StringList tips = {0};
    AUTO_LIST StringList unreached = {0};
    list_add(&source, id);
    list_add(&tips, tip);
    if (!commits_find_unreached(&plan->commits, &source, &tips, &unreached, error))
        return false;
    *answer = unreached.count == 0;
    return true;
}

// Whether the session made new commits, and the person has merged them or built on them. Its change is then applied.
static bool is_taken_in(const RepoPlan *plan, const char *const ids[SIDE_COUNT], bool *answer, Error *error) {
    *answer = false;
    if (!plan->scan->request->is_apply)
        return true;
    bool is_old = false;
    if (!is_ancestor(plan, ids[SIDE_TO], ids[SIDE_FROM], &is_old, error))
        return false;
    if (is_old)
        return true;
    return is_ancestor(plan, ids[SIDE_TO], ids[SIDE_NOW], answer, error);
}

static const char *describe_conflict(const Ref *ref) {
    if (!ref_is_touched(ref))
        return ref->of[SIDE_NOW][0] ? "is in use" : "clashes with another";
    if (!ref->of[SIDE_NOW][0])
        return "deleted since";
    return ref->of[SIDE_FROM][0] ? "changed since" : "created since";
}

static bool merge_shared_ref(const RepoPlan *plan, Ref *ref, Error *error) {
    if (!ref_is_changed(ref) || strcmp(ref->of[SIDE_NOW], ref->of[SIDE_TO]) == 0)
        return true;
    if (ref_is_touched(ref)) {
        // A later fetch knows better where a remote's branch is.
        if (ref_is_fetched(ref))
            return true;
        bool is_done = false;
        if (!is_taken_in(plan, (const char *const *)ref->of, &is_done, error))
            return false;
        if (is_done && !plan->scan->request->force)
            return true;
    }
    if (!ref->is_frozen && (!ref_is_touched(ref) || plan->scan->request->force)) {
        ref->result = ref->of[SIDE_TO];
        return true;
    }
    const char *branch = path_below(ref->name, "refs/heads");
    repo_scan_conflict(plan->scan, plan->repository->path, "%s%s %s", branch ? "the branch " : "",
                       branch ? branch : ref->name, describe_conflict(ref));
    return true;
}

static void move_private_refs(const Checkout *checkout) {
    const RefTable *table = &checkout->refs;
    for (Ref *ref = table->items; ref < table->items + table->count; ref++)
        if (ref_is_private(ref))
            ref->result = ref->of[SIDE_TO];
}

static bool report_checkout(const RepoPlan *plan, const Checkout *checkout, Error *error) {
    const GitFolder *folder = checkout->folder;
    if (!checkout->is_changed || !folder->exists[SIDE_NOW])
        return true;
    if (!folder->exists[SIDE_TO]) {
        repo_scan_conflict(plan->scan, folder->path, "its worktree is still in use");
        return true;
    }
    const char *ids[SIDE_COUNT];
    for (Side side = 0; side < SIDE_COUNT; side++)
        ids[side] = head_commit(plan, checkout, side);
    bool is_done = false;
    if (!is_taken_in(plan, ids, &is_done, error))
        return false;
    if (is_done)
        return true;
    // The person is on another branch, and the session's has all its commits. Only --force or an apply settles for
    // that, since an undo has just put back working files that no longer match the index.
    const MergeRequest *request = plan->scan->request;
    const Ref *wanted = follow(plan, checkout->head->of[SIDE_TO]);
    bool has_branch = wanted && ref_is_changed(wanted) && strcmp(wanted->result, wanted->of[SIDE_TO]) == 0;
    bool is_enough = has_branch && !folder->is_state_changed && (request->is_apply || request->force);
    if (!is_enough)
        repo_scan_conflict(plan->scan, folder->path, "%s",
                           folder->is_state_touched ? "a merge, rebase or the like is under way: finish it first"
                                                    : "HEAD, its branch or the index changed since");
    list_adopt(&plan->scan->report->notes,
               string_format("To keep %s/ whole, HEAD, its branch and the index all stay as they are.", folder->path));
    return true;
}

static bool merge_checkout(RepoPlan *plan, const Checkout *checkout, Error *error) {
    GitFolder *folder = checkout->folder;
    if (!folder->moves)
        return report_checkout(plan, checkout, error);
    move_private_refs(checkout);
    if (!folder->is_index_changed && !folder->is_index_touched)
        return true;
    return commits_require_index(&plan->commits, folder, error);
}

// Whether the person may have committed: they have moved a ref of their own, or a HEAD.
static bool has_new_commits(const RepoPlan *plan) {
    for (size_t i = 0; i < plan->count; i++) {
        const RefTable *table = &plan->checkouts[i].refs;
        for (const Ref *ref = table->items; ref < table->items + table->count; ref++)
            if (ref_is_touched(ref) && ref->of[SIDE_NOW][0] && !ref_is_fetched(ref))
                return true;
    }
    return false;
}

static bool finish(RepoPlan *plan, Error *error) {
    if (plan->repository->exists[SIDE_TO] && !plan_name_commits(plan, error))
        return false;
    if (!plan_report_dropped(plan, error))
        return false;
    return refs_write(plan->scan, plan->repository, &plan->update, plan->commits.objects, error);
}

bool repo_merge(RepoScan *scan, GitFolder *repository, Supply *supply, Error *error) {
    AUTO(plan_free) RepoPlan plan = {.scan = scan, .repository = repository, .update.base = SIDE_NOW};
    if (repository->formats[SIDE_TO].is_sha256 != repository->formats[SIDE_NOW].is_sha256)
        return error_set(error, "it now names its objects by another hash");
    if (!read_refs(&plan, error))
        return false;
    if (!require_commits(&plan, error))
        return false;
    if (!plan_read_stashes(&plan, error))
        return false;
    if (!plan_merge_stashes(&plan, error))
        return false;
    if (!choose_checkouts(&plan, error))
        return false;
    const RefTable *shared = plan.update.table;
    for (Ref *ref = shared->items; ref < shared->items + shared->count; ref++)
        if (!ref_is_private(ref) && strcmp(ref->name, STASH_REF) != 0 && !merge_shared_ref(&plan, ref, error))
            return false;
    for (size_t i = 0; i < plan.count; i++)
        if (!merge_checkout(&plan, &plan.checkouts[i], error))
            return false;
    if (!finish(&plan, error))
        return false;
    repository->has_new_commits = has_new_commits(&plan);
    *supply = plan.commits.supply == SUPPLY_ALL ? SUPPLY_ALL : SUPPLY_CHANGED;
    return true;
}

// Whether a commit could lose its name, or lack one.
static bool affects_commits(const RepoPlan *plan) {
    for (size_t i = 0; i < plan->count; i++) {
        const Checkout *checkout = &plan->checkouts[i];
        if (ref_is_changed(checkout->head) && git_ref_is_id(checkout->head->result))
            return true;
        for (const Ref *ref = checkout->refs.items; ref < checkout->refs.items + checkout->refs.count; ref++)
            if (git_ref_is_id(ref->of[SIDE_NOW]) && strcmp(ref->of[SIDE_NOW], ref->result) != 0)
                return true;
    }
    return false;
}

bool repo_merge_whole(RepoScan *scan, GitFolder *repository, Error *error) {
    AUTO(plan_free) RepoPlan plan = {.scan = scan, .repository = repository, .update.base = SIDE_TO};
    if (!read_refs(&plan, error))
        return false;
    for (size_t i = 0; i < plan.count; i++) {
        const RefTable *table = &plan.checkouts[i].refs;
        for (Ref *ref = table->items; ref < table->items + table->count; ref++)
            ref->result = ref->of[SIDE_TO];
    }
    if (!affects_commits(&plan))
        return true;
    if (!require_commits(&plan, error))
        return false;
    if (!plan_read_stashes(&plan, error))
        return false;
    list_extend(&plan.update.stash, &plan.stashes[SIDE_TO]);
    return finish(&plan, error);
}
