// One repository, with its worktrees and submodules: the order in which its parts are read, fetched and written.
#include <stdlib.h>

#include "cli/snapshot/strict_parts.h"
#include "lib/base/path.h"

enum { MAX_WORKTREES = 1000 };

static void repository_free(StrictRepository *repository) {
    for (size_t i = 0; i < repository->checkout_count; i++) {
        Checkout *checkout = &repository->checkouts[i];
        free(checkout->path);
        json_decref(checkout->old_refs);
        json_decref(checkout->new_refs);
        json_decref(checkout->refs);
        json_decref(checkout->rescued);
        git_index_free(&checkout->old_index);
        git_index_free(&checkout->new_index);
    }
    free(repository->checkouts);
    json_decref(repository->stash);
    json_decref(repository->objects);
    json_decref(repository->placed);
    git_scratch_free(&repository->quarantine);
    git_scratch_free(&repository->clean);
    changes_free(&repository->changes);
    strict_report_free(&repository->report);
}

// Moves the checkouts in memory.
static Checkout *add_checkout(StrictRepository *repository, const char *path, const Versions *folder) {
    repository->checkouts = memory_resize(repository->checkouts, repository->checkout_count + 1, sizeof(Checkout));
    Checkout *checkout = &repository->checkouts[repository->checkout_count++];
    *checkout = (Checkout){.path = string_copy(path), .folder = *folder};
    return checkout;
}

static bool write_worktree_pointers(StrictRepository *repository, Checkout *checkout, Error *error) {
    Versions pointer;
    if (!versions_find(repository->store, &checkout->folder, "gitdir", &pointer, error))
        return false;
    bool is_new = !checkout->folder.before.kind;
    if (!is_new && !versions_may_differ(&pointer))
        return true;
    AUTO_FREE char *folder = strict_join(repository->path, checkout->path);
    AUTO_FREE char *file = strict_find_worktree_file(repository->request, folder);
    AUTO_FREE char *path = path_join(checkout->path, "gitdir");
    if (!file) {
        checkout->is_left = is_new;
        if (!is_new)
            strict_leave(repository, path, "it leads to no worktree in the project");
        return true;
    }
    AUTO_FREE char *line = string_format("%s/%s\n", repository->request->project, file);
    if (!strict_put_text(repository, path, line, error))
        return false;
    AUTO_FREE char *common = path_join(checkout->path, "commondir");
    return !is_new || strict_put_text(repository, common, "../..\n", error);
}

static bool add_worktree(StrictRepository *repository, const char *path, const Versions *folder, Error *error) {
    if (!folder->after.kind) {
        // A session cannot see the person's worktrees elsewhere, so its `git gc` prunes them.
        AUTO_FREE char *whole = strict_join(repository->path, path);
        if (strict_worktree_is_gone(repository->request, whole))
            strict_delete(repository, path);
        return true;
    }
    bool was_plain = !folder->before.kind || entry_is_folder(&folder->before);
    if (!entry_is_folder(&folder->after) || folder->after.omitted || !was_plain) {
        strict_leave(repository, path, "not a worktree's folder");
        return true;
    }
    if (repository->checkout_count > MAX_WORKTREES)
        return error_set(error, "the session changed more than %d worktrees", MAX_WORKTREES);
    return write_worktree_pointers(repository, add_checkout(repository, path, folder), error);
}

static bool find_checkouts(StrictRepository *repository, Error *error) {
    add_checkout(repository, ".", &repository->folder);
    Versions worktrees;
    if (!versions_find(repository->store, &repository->folder, "worktrees", &worktrees, error))
        return false;
    AUTO(children_free) Children children = {0};
    if (!children_load(repository->store, &worktrees, &children, error))
        return false;
    for (size_t i = 0; i < children.names.count; i++) {
        Versions folder = children_find(&children, children.names.items[i]);
        AUTO_FREE char *path = path_join("worktrees", children.names.items[i]);
        if (versions_may_differ(&folder) && !add_worktree(repository, path, &folder, error))
            return false;
    }
    return true;
}

static bool plan_checkout(StrictRepository *repository, Checkout *checkout, Error *error) {
    if (!strict_plan_refs(repository, checkout, error))
        return false;
    if (!strict_plan_unfinished(repository, checkout, error))
        return false;
    return checkout->is_left || strict_plan_index(repository, checkout, error);
}

static bool write_checkout(StrictRepository *repository, Checkout *checkout, Error *error) {
    if (checkout->is_left)
        return true;
    bool has_refs = repository->format.is_reftable ? strict_write_reftable(repository, checkout, error)
                                                   : strict_write_ref_files(repository, checkout, error);
    if (!has_refs)
        return false;
    if (!strict_write_index(repository, checkout, error))
        return false;
    if (!strict_write_worktree_config(repository, checkout, error))
        return false;
    return strict_name_leftovers(repository, checkout, error);
}

static bool make_skeleton(StrictRepository *repository, Error *error) {
    if (!strict_put_folder(repository, "objects/pack", error))
        return false;
    return strict_put_folder(repository, repository->format.is_reftable ? "refs" : "refs/heads", error);
}

static bool bring_back_data(StrictRepository *repository, Error *error) {
    if (!strict_write_config(repository, error))
        return false;
    if (!repository->folder.before.kind && !make_skeleton(repository, error))
        return false;
    if (!find_checkouts(repository, error))
        return false;
    Checkout *first = repository->checkouts, *end = first + repository->checkout_count;
    for (Checkout *checkout = first; checkout < end; checkout++)
        if (!plan_checkout(repository, checkout, error))
            return false;
    if (!strict_plan_stash(repository, error))
        return false;
    if (!strict_fetch(repository, error))
        return false;
    for (Checkout *checkout = first; checkout < end; checkout++)
        strict_choose_refs(repository, checkout);
    strict_choose_stash(repository);
    for (Checkout *checkout = first; checkout < end; checkout++)
        strict_rescue(repository, checkout);
    for (Checkout *checkout = first; checkout < end; checkout++)
        if (!write_checkout(repository, checkout, error))
            return false;
    return strict_write_lfs_objects(repository, error);
}

// A submodule's name may hold slashes, so a folder that is no repository may be on the way to one.
static bool bring_back_modules(StrictRepository *repository, const char *path, const Versions *folder, Error *error) {
    AUTO(children_free) Children children = {0};
    if (!children_load(repository->store, folder, &children, error))
        return false;
    for (size_t i = 0; i < children.names.count; i++) {
        Versions child = children_find(&children, children.names.items[i]);
        if (!versions_may_differ(&child))
            continue;
        AUTO_FREE char *below = path_join(path, children.names.items[i]);
        Standing standing;
        if (!strict_find_standing(repository->store, &child, &standing, error))
            return false;
        bool is_folder = entry_is_folder(child.after.kind ? &child.after : &child.before) && !child.after.omitted;
        if (standing.was || standing.is_new) {
            AUTO_FREE char *whole = strict_join(repository->path, below);
            Entry safe = strict_repository(repository->request, whole, &child, &standing, &repository->report);
            if (!strict_put_tree(repository, below, &child.before, &safe, error))
                return false;
        } else if (is_folder && !standing.is_now) {
            if (!bring_back_modules(repository, below, &child, error))
                return false;
        } else if (child.after.kind) {
            strict_leave(repository, below, "not a submodule's repository");
        }
    }
    return true;
}

static bool bring_back_all(StrictRepository *repository, Entry *safe, Error *error) {
    if (!bring_back_data(repository, error))
        return false;
    // Each submodule makes its own.
    git_scratch_free(&repository->quarantine);
    git_scratch_free(&repository->clean);
    for (size_t i = 0; i < repository->checkout_count; i++) {
        const Checkout *checkout = &repository->checkouts[i];
        Versions modules;
        if (!versions_find(repository->store, &checkout->folder, "modules", &modules, error))
            return false;
        bool is_plain = !modules.after.kind || (entry_is_folder(&modules.after) && !modules.after.omitted);
        if (checkout->is_left || !is_plain)
            continue;
        AUTO_FREE char *path = path_join(checkout->path, "modules");
        if (!bring_back_modules(repository, path, &modules, error))
            return false;
    }
    return strict_finish(repository, safe, error);
}

Entry strict_repository(const StrictRequest *request, const char *path, const Versions *folder,
                        const Standing *standing, StrictReport *report) {
    if (!folder->after.kind)
        return folder->after;
    if (!standing->is) {
        strict_note(&report->left, path, "the session left no repository here, so yours stays");
        return folder->before;
    }
    if (standing->is_omitted) {
        strict_note(&report->left, path, "a repository that snapshots leave out");
        return folder->before;
    }
    AUTO(repository_free)
    StrictRepository repository = {.request = request,
                                   .store = request->store,
                                   .path = path,
                                   .folder = *folder,
                                   .may_hold_work = standing->may_hold_work,
                                   .objects = json_object(),
                                   .placed = json_object()};
    if (!standing->was)
        repository.folder.before = (Entry){0};
    if (!standing->is_now)
        repository.folder.now = (Entry){0};
    Entry safe;
    Error failure = {0};
    if (!bring_back_all(&repository, &safe, &failure)) {
        strict_note(request->force ? &report->left : &report->pending, path, "%s", failure.message);
        return folder->before;
    }
    strict_report_extend(report, &repository.report);
    return safe;
}
