// Git in a session: the folders that its layout needs shared, the masks that keep the agent from its hooks, and the
// guard (cli/git/guard.h) that watches the rest.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/audit_report.h"
#include "cli/git/guard_watch.h"
#include "cli/git/layout.h"
#include "cli/session/steps.h"
#include "lib/base/path.h"
#include "lib/policy/ceiling.h"

enum { MAX_NOTICES = 30, MAX_SHARED_WORKTREES = 50 };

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
    AUTO_FREE char *separate = place->project[0] ? git_separate_folder_of(place->project) : NULL;
    share_with_project(session, separate, "the project's repository");
    share_with_project(session, place->worktree, "the project's worktree");
    return true;
}

static bool is_writable(const Session *session, const char *path) {
    const Share *share = plan_find_share(&session->plan, path);
    return share && share->access == SHARE_WRITE;
}

static void report_set_aside(const char *path, const char *reason, const char *restore, void *context) {
    Session *session = context;
    audit_report(AUDIT_GUARD, session->service.id, session->place.project,
                 json_pack("{s:o, s:o}", "path", json_from_text(path), "reason", json_from_text(reason)));
    if (session->git.notice_count == MAX_NOTICES)
        return;
    AUTO_FREE char *notice = string_format("%s: set aside %s, which could make your git run code. If you want it, run "
                                           "this once the session has ended: %s",
                                           path, reason, restore);
    relay_notice(&session->relay, notice);
    session->git.notice_count++;
    if (session->git.notice_count == MAX_NOTICES)
        relay_notice(&session->relay, "from here on, what is set aside is named only in: sandvault audit log");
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
static void keep_worktree(const char *entry, void *context) {
    Session *session = context;
    if (list_contains(&session->git.kept_worktrees, entry))
        return;
    AUTO_FREE char *file = git_worktree_file_of(entry);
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

// Masks what is at `name`: a folder in the way given, and a file as read-only. Leaves its status in `status`.
static void add_mask(Session *session, const char *folder, const char *name, MaskKind for_folder, struct stat *status) {
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    if (lstat(path, status) != 0)
        return;
    // A link is left to the guard, which puts it back if it is changed.
    if (S_ISLNK(status->st_mode))
        return;
    MaskKind kind = S_ISDIR(status->st_mode) ? for_folder : MASK_PROTECT;
    list_add(&session->plan.masks.paths[kind], path);
}

static void guard_work_tree(Session *session, const char *tree) {
    list_add(&session->git.guard.trees, tree);
    add_mask(session, tree, ".git", MASK_PIN, &(struct stat){0});
}

// Those between the project and the folder in which the session starts: a worktree, a submodule, or both.
static void guard_inner_work_trees(Session *session) {
    AUTO_FREE char *folder = string_copy(session->place.directory);
    while (is_writable(session, folder) && strcmp(folder, session->place.project) != 0) {
        AUTO_FREE char *repository = git_folder_of(folder);
        if (repository)
            guard_work_tree(session, folder);
        path_go_up(folder);
    }
}

// For one that is not a work tree's .git. It and the folders above it are pinned, so that it cannot be swapped.
static void guard_repository(Session *session, const char *repository) {
    list_add(&session->git.guard.repositories, repository);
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
    // The guard need not look into hooks that are masked.
    add_mask(session, repository, "hooks", MASK_PROTECT, &session->git.guard.scan.skipped_hooks);
    if (!is_dot_git_of(repository, project))
        guard_repository(session, repository);
}

static bool is_guarded(const Guard *guard, const char *path) {
    for (size_t i = 0; i < guard->trees.count; i++) {
        const char *below = path_below(path, guard->trees.items[i]);
        if (below && (!below[0] || path_below(below, ".git")))
            return true;
    }
    return list_contains(&guard->repositories, path);
}

// Such as another repository of the caller's, or the .git of a project that is otherwise read-only.
static void guard_share(Session *session, const char *path) {
    AUTO_FREE char *repository = git_folder_of(path);
    if (repository) {
        guard_work_tree(session, path);
        if (is_dot_git_of(repository, path))
            add_mask(session, repository, "hooks", MASK_PROTECT, &(struct stat){0});
    } else if (git_is_repository(path)) {
        guard_repository(session, path);
        add_mask(session, path, "hooks", MASK_PROTECT, &(struct stat){0});
    }
}

bool session_prepare_guard(Session *session, Error *error) {
    const Plan *plan = &session->plan;
    const char *project = session->place.project;
    Guard *guard = &session->git.guard;
    *guard = (Guard){.on_set_aside = report_set_aside, .on_worktree = keep_worktree, .context = session};
    if (project[0] && is_writable(session, project) && !session->options.overlay)
        guard_project(session, project);
    for (size_t i = 0; i < plan->share_count; i++) {
        const Share *share = &plan->shares[i];
        if (share->access == SHARE_WRITE && strcmp(share->path, project) != 0 && !is_guarded(guard, share->path))
            guard_share(session, share->path);
    }
    if (guard->trees.count == 0 && guard->repositories.count == 0)
        return true;
    if (!guard_begin(guard, error))
        return error_wrap(error, "git cannot be guarded");
    session->git.is_guarding = true;
    return true;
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

static void on_guard_failure(const Error *failure, void *session) {
    session_send_failure(session, failure);
}

bool session_start_guard(Session *session, Error *error) {
    if (session->git.is_guarding)
        guard_watch_start(&session->git.guard, on_guard_failure);
    return true;
}

// It may be called again, and then does nothing.
bool session_end_guard(Session *session, Error *error) {
    guard_watch_stop();
    if (!session->git.is_guarding)
        return true;
    session->git.is_guarding = false;
    if (!guard_check(&session->git.guard, error))
        return error_wrap(error, "look at the repository before you run git in it");
    return true;
}
