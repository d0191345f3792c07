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

// The length of the database's path, if this is the path of a journal of SQLite's or DuckDB's. Otherwise 0.
static size_t database_length(const char *path) {
    static const char *const suffixes[] = {"-wal", "-shm", "-journal", ".wal"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (text_ends_with(path, suffixes[i]))
            return strlen(path) - strlen(suffixes[i]);
    return 0;
}

static bool changes_plain_file(const MergeStep *step) {
    return step->verdict == VERDICT_DO && !entry_is_folder(&step->now) && !entry_is_folder(&step->to);
}

// The step that changes the database of which this one changes a journal, or 0.
static size_t find_database(const Merge *merge, size_t journal) {
    const char *path = merge->steps[journal].path;
    size_t length = database_length(path);
    if (length == 0 || !changes_plain_file(&merge->steps[journal]))
        return 0;
    // Steps are in the order of their names, so all between the two start with the database's path.
    for (size_t i = journal - 1; i > 0 && strncmp(merge->steps[i].path, path, length) == 0; i--)
        if (!merge->steps[i].path[length])
            return changes_plain_file(&merge->steps[i]) ? i : 0;
    return 0;
}

static void order_files(const Merge *merge, StepOrder *order) {
    // The project itself is a bare repository when a session runs in one of its worktrees.
    bool is_bare = repos_has(&merge->repos, ".");
    for (size_t i = 1; i < merge->count; i++) {
        const MergeStep *step = &merge->steps[i];
        order[i] = (StepOrder){STAGE_CLEAR, STAGE_FILES, 0};
        if (step->verdict != VERDICT_DO || entry_is_folder(step->to.kind ? &step->to : &step->now))
            continue;
        size_t database = find_database(merge, i);
        if (step->repository && step->repository != i) {
            const char *inside = path_below(step->path, merge->steps[step->repository].path);
            order[i] = order_in_repository(inside ? inside : step->path, step->repository);
        } else if (is_bare && git_entry_classify(step->path, S_IFREG).kind != GIT_ENTRY_UNKNOWN) {
            order[i] = order_in_repository(step->path, 0);
        } else if (database) {
            order[i] = (StepOrder){STAGE_JOURNALS, STAGE_JOURNALS, database};
            order[database] = (StepOrder){STAGE_DATABASE_OUT, STAGE_DATABASE_IN, database};
        }
    }
}

StepOrder *order_steps(const Merge *merge) {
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
