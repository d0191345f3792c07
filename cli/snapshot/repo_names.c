// No commit loses its last name unnoticed. One that a merge could not put where it belongs gets a branch of its own.
#include <stdlib.h>

#include "cli/snapshot/repo_plan.h"
#include "cli/snapshot/repos.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define BRANCHES "refs/heads"

// Commits that may need a branch. Start one as {0}.
typedef struct {
    StringList ids, descriptions;
} Strays;

typedef struct {
    RepoPlan *plan;
    json_t *branches; // ours, by the ID of their commit
    unsigned number;  // of the last name that was tried
} Namer;

static void strays_free(Strays *strays) {
    list_free(&strays->ids);
    list_free(&strays->descriptions);
}

static void add_stray(Strays *strays, const char *id, const char *whose, const Ref *ref) {
    const char *branch = path_below(ref->name, BRANCHES);
    const char *place = strcmp(ref->name, "HEAD") == 0 ? "a detached HEAD" : ref->name;
    list_add(&strays->ids, id);
    list_adopt(&strays->descriptions, string_format("%s commits from %s", whose, branch ? branch : place));
}

void plan_add_ids(const StringList *lines, StringList *ids) {
    for (size_t i = 0; i < lines->count; i++)
        list_adopt(ids, string_format("%.*s", (int)strcspn(lines->items[i], " "), lines->items[i]));
}

// The commits that the shared refs below `prefix` will name. A stash is too easily dropped to count.
static void list_names(const RepoPlan *plan, const char *prefix, StringList *ids) {
    const RefTable *table = plan->update.table;
    for (const Ref *ref = table->items; ref < table->items + table->count; ref++) {
        bool counts = path_below(ref->name, prefix) && !ref_is_private(ref) && strcmp(ref->name, STASH_REF) != 0;
        if (counts && git_ref_is_id(ref->result))
            list_add(ids, ref->result);
    }
    plan_add_ids(&plan->update.branches, ids);
}

static bool is_taken(const RefTable *table, const char *name) {
    const Ref *ref = refs_find(table, name);
    return ref && (ref->result[0] || ref->of[SIDE_NOW][0]);
}

// sandvault/ID, then sandvault/ID-2, and so on.
static char *choose_name(Namer *namer) {
    const RefTable *table = namer->plan->update.table;
    // No branch can lie below another.
    char separator = is_taken(table, REPOS_BRANCH_STEM) ? '-' : '/';
    AUTO_FREE char *stem = string_format(REPOS_BRANCH_STEM "%c%s", separator, namer->plan->scan->request->id);
    for (;;) {
        namer->number++;
        AUTO_FREE char *name = namer->number == 1 ? string_copy(stem) : string_format("%s-%u", stem, namer->number);
        bool is_free = !is_taken(table, name);
        for (size_t i = 0; is_free && i < table->count; i++)
            is_free = !table->items[i].result[0] || !path_below(table->items[i].name, name);
        if (is_free)
            return TAKE(name);
    }
}

static void find_our_branches(Namer *namer) {
    const RefTable *table = namer->plan->update.table;
    for (const Ref *ref = table->items; ref < table->items + table->count; ref++)
        if (text_starts_with(ref->name, REPOS_BRANCH_STEM) && git_ref_is_id(ref->result))
            json_object_set_new_nocheck(namer->branches, ref->result, json_string_nocheck(ref->name));
}

static int compare_strings(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static bool sorted_list_has(const StringList *list, const char *text) {
    return list->count &&
           bsearch((const void *)&text, (const void *)list->items, list->count, sizeof(char *), compare_strings);
}

// Gives a branch to each stray that no ref below `prefix` leads to.
static bool name_strays(Namer *namer, const Strays *strays, const char *prefix, Error *error) {
    RepoPlan *plan = namer->plan;
    AUTO_LIST StringList names = {0};
    list_names(plan, prefix, &names);
    AUTO_LIST StringList unreached = {0};
    if (!commits_find_unreached(&plan->commits, &strays->ids, &names, &unreached, error))
        return false;
    for (size_t i = 0; i < strays->ids.count; i++) {
        const char *id = strays->ids.items[i];
        if (!json_object_get(namer->branches, id) && sorted_list_has(&unreached, id)) {
            AUTO_FREE char *name = choose_name(namer);
            list_adopt(&plan->update.branches, string_format("%s %s", id, name));
            json_object_set_new_nocheck(namer->branches, id, json_string_nocheck(name));
        }
        const char *branch = json_string_value(json_object_get(namer->branches, id));
        if (branch)
            list_adopt(&plan->scan->report->notes,
                       string_format("In %s/, the branch %s keeps %s.", plan->repository->path,
                                     path_below(branch, BRANCHES), strays->descriptions.items[i]));
    }
    return true;
}

static void find_strays_of(const RepoPlan *plan, const Ref *ref, Strays *strays) {
    bool is_apply = plan->scan->request->is_apply;
    bool is_head = strcmp(ref->name, "HEAD") == 0;
    const char *to = ref->of[SIDE_TO], *now = ref->of[SIDE_NOW];
    bool is_refused = strcmp(ref->result, to) != 0;
    // A detached HEAD is no name: the next checkout leaves its commits behind.
    bool needs_name = is_apply ? is_refused || is_head : is_refused && now[0];
    if (ref_is_changed(ref) && git_ref_is_id(to) && needs_name)
        add_stray(strays, to, is_apply ? "the session's" : "the earlier", ref);
    // Only --force replaces what the person has changed.
    if (ref_is_touched(ref) && git_ref_is_id(now) && strcmp(ref->result, now) != 0)
        add_stray(strays, now, "your", ref);
}

// The person may have deleted or rewound a branch of theirs because one of the session's had its commits.
static bool find_merged_away(const RepoPlan *plan, Strays *strays, Error *error) {
    const RefTable *table = plan->update.table;
    AUTO(strays_free) Strays gone = {0};
    AUTO_LIST StringList present = {0};
    for (const Ref *ref = table->items; ref < table->items + table->count; ref++) {
        if (!path_below(ref->name, BRANCHES))
            continue;
        if (git_ref_is_id(ref->of[SIDE_NOW]))
            list_add(&present, ref->of[SIDE_NOW]);
        if (git_ref_is_id(ref->of[SIDE_TO]) && ref_is_touched(ref) && strcmp(ref->result, ref->of[SIDE_TO]) != 0)
            add_stray(&gone, ref->of[SIDE_TO], "your", ref);
    }
    AUTO_LIST StringList given_up = {0};
    if (!commits_find_unreached(&plan->commits, &gone.ids, &present, &given_up, error))
        return false;
    for (size_t i = 0; i < gone.ids.count; i++) {
        if (sorted_list_has(&given_up, gone.ids.items[i]))
            continue;
        list_add(&strays->ids, gone.ids.items[i]);
        list_add(&strays->descriptions, gone.descriptions.items[i]);
    }
    return true;
}

// Tags, notes and the like. What a remote's branch named is still at the remote.
static bool find_other_strays(const RepoPlan *plan, Strays *strays, Error *error) {
    const RefTable *table = plan->update.table;
    for (const Ref *ref = table->items; ref < table->items + table->count; ref++) {
        if (ref_is_private(ref) || ref_is_fetched(ref) || path_below(ref->name, BRANCHES))
            continue;
        if (strcmp(ref->name, STASH_REF) != 0)
            find_strays_of(plan, ref, strays);
    }
    for (size_t i = 0; i < strays->ids.count; i++)
        if (!commits_peel(&plan->commits, &strays->ids.items[i], error))
            return false;
    return true;
}

bool plan_name_commits(RepoPlan *plan, Error *error) {
    AUTO_JSON *branches = json_object();
    Namer namer = {.plan = plan, .branches = branches};
    find_our_branches(&namer);
    AUTO(strays_free) Strays of_branches = {0};
    const RefTable *table = plan->update.table;
    for (const Ref *ref = table->items; ref < table->items + table->count; ref++)
        if (path_below(ref->name, BRANCHES))
            find_strays_of(plan, ref, &of_branches);
    if (!name_strays(&namer, &of_branches, BRANCHES, error))
        return false;
    // A HEAD is often detached at a tag or at a remote's branch, which is name enough.
    AUTO(strays_free) Strays others = {0};
    if (!find_other_strays(plan, &others, error))
        return false;
    for (size_t i = 0; i < plan->count; i++)
        find_strays_of(plan, plan->checkouts[i].head, &others);
    if (!plan->scan->request->is_apply && !find_merged_away(plan, &others, error))
        return false;
    return name_strays(&namer, &others, "refs", error);
}

bool plan_report_dropped(const RepoPlan *plan, Error *error) {
    AUTO_LIST StringList old = {0};
    AUTO_LIST StringList new = {0};
    for (size_t i = 0; i < plan->count; i++) {
        const RefTable *table = &plan->checkouts[i].refs;
        for (const Ref *ref = table->items; ref < table->items + table->count; ref++) {
            if (strcmp(ref->name, STASH_REF) == 0)
                continue;
            if (git_ref_is_id(ref->result))
                list_add(&new, ref->result);
            // What was only fetched can be fetched again.
            bool is_given_up = strcmp(ref->result, ref->of[SIDE_NOW]) != 0 && !ref_is_fetched(ref);
            if (is_given_up && git_ref_is_id(ref->of[SIDE_NOW]))
                list_add(&old, ref->of[SIDE_NOW]);
        }
    }
    plan_add_ids(&plan->stashes[SIDE_NOW], &old);
    plan_add_ids(&plan->update.stash, &new);
    plan_add_ids(&plan->update.branches, &new);
    return commits_report_dropped(&plan->commits, &old, &new, error);
}
