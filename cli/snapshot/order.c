#include "cli/snapshot/order.h"

#include "cli/git/entries.h"
#include "cli/snapshot/repos.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

bool order_needs_removal(const MergeStep *step) {
    if (step->verdict != VERDICT_DO || !step->now.kind)
        return false;
    return !step->to.kind || entry_is_folder(&step->now) != entry_is_folder(&step->to);
}

static StepOrder order_in_repository(const char *inside, size_t repository) {
    const char *name = path_name(inside);
    StepOrder object = {STAGE_OLD_OBJECTS, STAGE_FILES, repository};
    StepOrder pack_index = {STAGE_OLD_PACK_INDEXES, STAGE_PACK_INDEXES, repository};
    StepOrder ref = {STAGE_OLD_REFS, STAGE_REFS, repository};
    StepOrder list = {STAGE_OLD_REFS, STAGE_LISTS, repository};
    // The repository does without these, so one that cannot be changed holds nothing up, and is held up by nothing.
    StepOrder loose = {STAGE_OLD_REFS, STAGE_REFS, 0};
    switch (git_entry_classify(inside, S_IFREG).kind) {
    case GIT_ENTRY_OBJECT:
        return text_ends_with(name, ".idx") ? pack_index : object;
    case GIT_ENTRY_LFS_OBJECT:
        return object;
    case GIT_ENTRY_REFTABLE:
        return strcmp(name, "tables.list") == 0 ? list : object;
    case GIT_ENTRY_INDEX:
        return strcmp(name, "index") == 0 ? list : object;
    case GIT_ENTRY_SHALLOW:
        return pack_index;
    case GIT_ENTRY_POINTER:
        // Git sees a worktree while it has this file, and then expects the rest.
        if (strcmp(name, "gitdir") == 0)
            return (StepOrder){STAGE_HEAD, STAGE_HEAD, repository};
        // It may lend objects. But one that an agent planted must go whatever else is left.
        return (StepOrder){STAGE_OLD_PACK_INDEXES, STAGE_PACK_INDEXES, 0};
    case GIT_ENTRY_CACHE:
        return text_ends_with(name, "-chain") ? list : ref;
    case GIT_ENTRY_PACKED_REFS:
        return list;
    case GIT_ENTRY_HEAD:
        return (StepOrder){STAGE_OLD_REFS, STAGE_HEAD, repository};
    case GIT_ENTRY_REF:
        return text_starts_with(inside, REPOS_BRANCH_STEM) ? (StepOrder){STAGE_OLD_REFS, STAGE_OUR_BRANCHES, repository}
                                                           : ref;
    case GIT_ENTRY_LOG:
        return ref;
    default:
        return loose;
    }
}

static bool changes_file(const MergeStep *step) {
    return step->verdict == VERDICT_DO && !entry_is_folder(step->to.kind ? &step->to : &step->now);
}

// One file changes by one rename. If several hold data, the database cannot be opened until all have changed.
static void order_database(Merge *merge, const MergeDatabase *database, StepOrder *order) {
    size_t main = 0, changed = 0;
    for (size_t i = database->first_member; i; i = merge->steps[i].next_member) {
        const MergeStep *step = &merge->steps[i];
        changed += changes_file(step) && step->role != ROLE_SCRATCH;
        if (step->role == ROLE_MAIN && !entry_is_folder(&step->now) && !entry_is_folder(&step->to))
            main = i;
    }
    MergeStep *opener = main ? &merge->steps[main] : NULL;
    // Even a main file that is to stay as it is goes away meanwhile, if the store can bring it back.
    bool is_kept = opener && opener->to.kind == ENTRY_FILE && !opener->to.omitted && !opener->now.omitted;
    if (changed > 1 && is_kept && opener->verdict == VERDICT_NONE && entry_same(&opener->to, &opener->now))
        opener->verdict = VERDICT_DO;
    for (size_t i = database->first_member; i; i = merge->steps[i].next_member)
        if (changes_file(&merge->steps[i]))
            order[i] = (StepOrder){STAGE_JOURNALS, STAGE_JOURNALS, database->first_member};
    if (changed > 1 && opener && changes_file(opener))
        order[main] = (StepOrder){STAGE_DATABASE_OUT, STAGE_DATABASE_IN, database->first_member};
}

static void order_files(Merge *merge, StepOrder *order) {
    // The project itself is a bare repository when a session runs in one of its worktrees.
    bool is_bare = repos_has(&merge->repos, ".");
    for (size_t i = 1; i < merge->count; i++) {
        const MergeStep *step = &merge->steps[i];
        order[i] = (StepOrder){STAGE_CLEAR, STAGE_FILES, 0};
        if (!changes_file(step))
            continue;
        if (step->repository && step->repository != i) {
            const char *inside = path_below(step->path, merge->steps[step->repository].path);
            order[i] = order_in_repository(inside ? inside : step->path, step->repository);
        } else if (is_bare && git_entry_classify(step->path, S_IFREG).kind != GIT_ENTRY_UNKNOWN) {
            order[i] = order_in_repository(step->path, 0);
        }
    }
    for (size_t i = 0; i < merge->database_count; i++)
        order_database(merge, &merge->databases[i], order);
}

StepOrder *order_steps(Merge *merge) {
    StepOrder *order = memory_allocate(merge->count, sizeof *order);
    order_files(merge, order);
    // What is in the way of something new goes at once, with all that it holds.
    for (size_t i = 1; i < merge->count; i++) {
        const MergeStep *step = &merge->steps[i];
        if (!step->to.kind || !order_needs_removal(step))
            continue;
        for (size_t below = i; below < step->end; below++)
            order[below].removal = STAGE_CLEAR;
    }
    // A folder goes when the last of what it holds does.
    for (size_t i = merge->count; i-- > 1;) {
        StepOrder *parent = &order[merge->steps[i].parent];
        if (order_needs_removal(&merge->steps[i]) && order[i].removal > parent->removal)
            parent->removal = order[i].removal;
    }
    return order;
}
