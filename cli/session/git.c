// Git in a session: the folders that its layout needs shared, the masks that keep the agent from its hooks, and what
// the guard is to watch. guard.c runs the guard.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/native.h"
#include "cli/git/layout.h"
#include "cli/session/steps.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"
#include "lib/policy/ceiling.h"
#include "lib/proto/channel_protocol.h"

enum { MAX_SHARED_WORKTREES = 50 };

// `path` may be NULL. `origin` is what `why` names in place of a policy file.
static void share_with_project(Session *session, const char *path, const char *origin) {
    Policy *policy = &session->loaded.policy;
    bool is_read_only = session->read_only || session->options.overlay;
    RuleList *rules = is_read_only ? &policy->files.read : &policy->files.write;
    if (path && !rules_find(rules, path))
        rules_append(rules, &(Rule){.text = (char *)path, .layer = {LAYER_FLAGS, origin}});
}

bool session_add_git_folders(Session *session, Error *error) {
    const Place *place = &session->place;
    AUTO_FREE char *separate = session_find_separate_repository(session);
    share_with_project(session, separate, "the project's repository");
    share_with_project(session, place->worktree, "the project's worktree");
    return true;
}

static bool is_writable(const Session *session, const char *path) {
    const Share *share = plan_find_share(&session->plan, path);
    return share && share->access == SHARE_WRITE;
}

static bool share_worktree_file(Session *session, const char *file) {
    if (session->git.kept_worktrees.count > MAX_SHARED_WORKTREES)
        return false;
    if (!ceiling_check_share(&session->loaded.ceiling, file, false, false, &(Error){0}))
        return false;
    return session_try_share(session, file, SHARE_PUBLIC);
}

static void protect_now(const Session *session, const char *path) {
    AUTO_MASKS Masks masks = {0};
    list_add(&masks.paths[MASK_PROTECT], path);
    session_send_masks(session, &masks);
}

// `entry` is a worktree's folder in .git/worktrees. Git prunes it if it cannot see that worktree's .git file, so that
// one file is shared. Where it cannot be, as once the session has started, the entry is made read-only instead.
void session_keep_worktree(const char *entry, void *context) {
    Session *session = context;
    if (list_contains(&session->git.kept_worktrees, entry))
        return;
    AUTO_FREE char *file = git_worktree_file_of(entry);
    session_check_worktree_lasts(session, entry);
    if (!file)
        return;
    list_add(&session->git.kept_worktrees, entry);
    bool is_visible = plan_find_share(&session->plan, file) || path_below(file, session->project.shared);
    if (is_visible)
        return;
    if (session->started)
        protect_now(session, entry);
    else if (!share_worktree_file(session, file))
        list_add(&session->plan.masks.paths[MASK_PROTECT], entry);
}

// Masks what is at `name`: a folder in the way given, and a file as read-only. Returns whether it is a folder.
static bool add_mask(Session *session, const char *folder, const char *name, MaskKind for_folder, struct stat *status) {
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    if (lstat(path, status) != 0)
        return false;
    // A link is left to the guard, which puts it back if it is changed.
    if (S_ISLNK(status->st_mode))
        return false;
    MaskKind kind = S_ISDIR(status->st_mode) ? for_folder : MASK_PROTECT;
    list_add(&session->plan.masks.paths[kind], path);
    return S_ISDIR(status->st_mode);
}

static void add_own_hooks(Session *session, const char *repository) {
    if (list_contains(&session->git.own_hooks, repository))
        return;
    list_add(&session->git.own_hooks, repository);
    char *path = path_join(repository, "hooks");
    StandIn hooks = {.kind = STAND_IN_HOOKS, .path = path, .name = session_stand_in_name(session, path)};
    hooks.needs_mount = native_can_mount();
    hooks.is_writable = true;
    guest_setup_add(&session->setup, hooks);
}

// The person's hooks become read-only, and the session gets its own in their place. The guard leaves such a folder
// alone, so the person can change their hooks during a session.
static void protect_hooks(Session *session, const char *repository) {
    struct stat status = {0};
    bool is_folder = add_mask(session, repository, "hooks", MASK_PROTECT, &status);
    if (session->loaded.policy.unconfined.number)
        return;
    if (is_folder)
        list_adopt(&session->git.guard.record.read_only_hooks, guard_inode_text(&status));
    // A mount needs a folder to be mounted on. On macOS a setting leads git to the stand-in instead.
    if (is_folder || (!native_can_mount() && status.st_mode == 0))
        add_own_hooks(session, repository);
}

static void keep_worktrees(Session *session, const char *repository) {
    AUTO_LIST StringList entries = {0};
    git_list_worktree_folders(repository, &entries);
    for (size_t i = 0; i < entries.count; i++)
        session_keep_worktree(entries.items[i], session);
}

static void guard_work_tree(Session *session, const char *tree) {
    list_add(&session->git.guard.record.watched, tree);
    AUTO_FREE char *dot_git = string_format("%s/.git", tree);
    if (add_mask(session, tree, ".git", MASK_PIN, &(struct stat){0}))
        keep_worktrees(session, dot_git);
}

// Those between the project and the folder in which the session starts: a worktree, a submodule, or both.
static void guard_inner_work_trees(Session *session) {
    AUTO_FREE char *folder = string_copy(session->place.directory);
    while (is_writable(session, folder) && strcmp(folder, session->place.project) != 0) {
        AUTO_FREE char *repository = git_folder_of(folder);
        if (repository)
            guard_work_tree(session, folder);
        if (repository && is_writable(session, repository) && tree_holds(repository, "objects"))
            protect_hooks(session, repository);
        path_go_up(folder);
    }
}

// For one that is not a work tree's .git. It and the folders above it are pinned, so that it cannot be swapped.
static void guard_repository(Session *session, const char *repository) {
    list_add(&session->git.guard.record.watched, repository);
    keep_worktrees(session, repository);
    const char *share = plan_find_share(&session->plan, repository)->path;
    for (AUTO_FREE char *folder = string_copy(repository); strcmp(folder, share) != 0; path_go_up(folder))
        list_add(&session->plan.masks.paths[MASK_PIN], folder);
}

static bool is_dot_git_of(const char *repository, const char *tree) {
    AUTO_FREE char *dot_git = string_format("%s/.git", tree);
    return strcmp(repository, dot_git) == 0;
}

static void guard_project(Session *session, const char *project) {
    AUTO_FREE char *repository = git_folder_of(project);
    bool is_bare = !repository && git_is_repository(project);
    // A project with no repository is guarded too, since the agent could make one.
    if (is_bare)
        repository = string_copy(project);
    else
        guard_work_tree(session, project);
    guard_inner_work_trees(session);
    if (!repository || !is_writable(session, repository))
        return;
    protect_hooks(session, repository);
    if (!is_dot_git_of(repository, project))
        guard_repository(session, repository);
}

static bool is_watched(const StringList *watched, const char *path) {
    for (size_t i = 0; i < watched->count; i++) {
        const char *below = path_below(path, watched->items[i]);
        if (below && (!below[0] || path_below(below, ".git")))
            return true;
    }
    return false;
}

// Such as another repository of the caller's, or the .git of a project that is otherwise read-only.
static void guard_share(Session *session, const char *path) {
    AUTO_FREE char *repository = git_folder_of(path);
    if (repository) {
        guard_work_tree(session, path);
        if (is_dot_git_of(repository, path))
            protect_hooks(session, repository);
    } else if (git_is_repository(path)) {
        guard_repository(session, path);
        protect_hooks(session, path);
    }
}

// Keeps only the outermost of the folders that lie in each other.
static void add_root(StringList *roots, const char *path) {
    if (folders_find(roots, path))
        return;
    StringList kept = {0};
    for (size_t i = 0; i < roots->count; i++)
        if (!path_below(roots->items[i], path))
            list_add(&kept, roots->items[i]);
    list_add(&kept, path);
    list_free(roots);
    *roots = kept;
}

// With --overlay the session writes a view in the project's place. A template's home is no place of the person's.
static bool is_written_in_place(const Session *session, const Share *share) {
    if (share->access != SHARE_WRITE || (session->own_share && strcmp(share->path, session->own_share) == 0))
        return false;
    return !session->options.overlay || strcmp(share->path, session->place.project) != 0;
}

bool session_prepare_guard(Session *session, Error *error) {
    const Plan *plan = &session->plan;
    const char *project = session->place.project;
    Guard *guard = &session->git.guard;
    if (project[0] && is_writable(session, project) && !session->options.overlay)
        guard_project(session, project);
    for (size_t i = 0; i < plan->share_count; i++) {
        // Guarding a share may add another, and so move them all.
        AUTO_FREE char *path = string_copy(plan->shares[i].path);
        if (plan->shares[i].access != SHARE_WRITE)
            list_add(&guard->readable, path);
        if (!is_written_in_place(session, &plan->shares[i]))
            continue;
        add_root(&guard->record.roots, path);
        if (strcmp(path, project) != 0 && !is_watched(&guard->record.watched, path))
            guard_share(session, path);
    }
    if (plan->ephemeral || !session->project.shared[0])
        return true;
    AUTO_FREE char *shared = realpath(session->project.shared, NULL);
    if (!shared)
        return true;
    add_root(&guard->record.roots, shared);
    // As with --clone, the session may start in a repository there.
    if (session->place.directory && path_below(session->place.directory, shared))
        for (AUTO_FREE char *folder = string_copy(session->place.directory); path_below(folder, shared);
             path_go_up(folder))
            list_add(&guard->record.watched, folder);
    return true;
}

void session_mount_hooks_again(Session *session, const StringList *protected) {
    const GuestSetup *setup = &session->setup;
    for (const StandIn *each = setup->stand_ins; each < setup->stand_ins + setup->stand_in_count; each++) {
        if (each->kind != STAND_IN_HOOKS || !each->needs_mount || !list_contains(protected, each->path))
            continue;
        AUTO_MESSAGE Message request = {.type = CHANNEL_STAND_IN};
        AUTO_MESSAGE Message reply = {0};
        stand_in_put(&request, each);
        session_ask_guest(session, &request, &reply, 0, &(Error){0});
    }
}

void session_mask_future_git_paths(Session *session) {
    static const char *const names[] = {"hooks", "commondir"};
    Plan *plan = &session->plan;
    if (!plan->project[0])
        return;
    AUTO_FREE char *repository = string_format("%s/.git", plan->project);
    struct stat status;
    if (lstat(repository, &status) != 0)
        return;
    if (!S_ISDIR(status.st_mode))
        return;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        list_adopt(&plan->masks.paths[MASK_PROTECT], string_format("%s/%s", repository, names[i]));
}
