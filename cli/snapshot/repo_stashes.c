// The stashes of a repository in a merge. They are a list, which git keeps as the log of one ref.
#include "cli/snapshot/repo_plan.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

// Each stash that is written again takes a run of git.
enum { MAX_STASHES = 1000 };

static bool read_side(RepoPlan *plan, const Ref *ref, Side side, bool *is_whole, Error *error) {
    if (!ref->of[side][0])
        return true;
    StringList *stash = &plan->stashes[side];
    list_free(stash);
    return refs_read_stash(plan->scan, plan->repository, side, plan->commits.objects, stash, is_whole, error);
}

bool plan_read_stashes(RepoPlan *plan, Error *error) {
    const Ref *ref = refs_find(plan->update.table, STASH_REF);
    if (!ref || (!ref->of[SIDE_FROM][0] && !ref->of[SIDE_TO][0]))
        return true;
    bool is_whole = true;
    if (!read_side(plan, ref, SIDE_TO, &is_whole, error))
        return false;
    // No ref leads to an older stash, so its commit may have been pruned, and not yet been supplied.
    while (!is_whole && plan->commits.supply < SUPPLY_ALL) {
        if (!commits_supply_more(&plan->commits, error))
            return false;
        if (!read_side(plan, ref, SIDE_TO, &is_whole, error))
            return false;
    }
    if (!read_side(plan, ref, SIDE_FROM, NULL, error))
        return false;
    return read_side(plan, ref, SIDE_NOW, NULL, error);
}

static json_t *make_set(const StringList *list) {
    json_t *set = json_object();
    for (size_t i = 0; i < list->count; i++)
        json_object_set_new_nocheck(set, list->items[i], json_true());
    return set;
}

// The person's new ones stay on top, and one that they have dropped stays dropped.
bool plan_merge_stashes(RepoPlan *plan, Error *error) {
    const StringList *to = &plan->stashes[SIDE_TO], *now = &plan->stashes[SIDE_NOW];
    AUTO_JSON *in_from = make_set(&plan->stashes[SIDE_FROM]);
    AUTO_JSON *in_to = make_set(to);
    AUTO_JSON *in_now = make_set(now);
    StringList *merged = &plan->update.stash;
    if (json_equal(in_from, in_to)) {
        list_extend(merged, now);
        return true;
    }
    const Ref *ref = refs_find(plan->update.table, STASH_REF);
    // A list that could not be read must not pass for one that was emptied.
    if (ref->of[SIDE_TO][0] && to->count == 0)
        return error_set(error, "the commit of its newest stash is missing");
    for (size_t i = 0; i < now->count; i++)
        if (!json_object_get(in_from, now->items[i]) && !json_object_get(in_to, now->items[i]))
            list_add(merged, now->items[i]);
    for (size_t i = 0; i < to->count; i++)
        if (json_object_get(in_now, to->items[i]) || !json_object_get(in_from, to->items[i]))
            list_add(merged, to->items[i]);
    AUTO_JSON *in_merged = make_set(merged);
    // A run that was cut short may have written the log, and not yet the ref.
    const char *top = ref->of[SIDE_NOW];
    bool has_right_top = merged->count ? top[0] && text_starts_with(merged->items[0], top) : !top[0];
    plan->update.replaces_stash = !json_equal(in_merged, in_now) || !has_right_top;
    if (!plan->update.replaces_stash)
        return true;
    if (merged->count > MAX_STASHES)
        return error_set(error, "it has more than %d stashes", MAX_STASHES);
    // A stash that comes back needs its files as well as its commit.
    AUTO_LIST StringList wanted = {0};
    plan_add_ids(merged, &wanted);
    return plan_require(plan, &wanted, error);
}
