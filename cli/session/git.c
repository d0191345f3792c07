// Git in a session: the folders that its layout needs, the covers, and the guard's rounds.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/audit_report.h"
#include "cli/git/guard_watch.h"
#include "cli/git/layout.h"
#include "cli/session/session.h"
#include "cli/tty/relay.h"
#include "lib/base/path.h"
#include "lib/policy/ceiling.h"

enum { MOST_NOTICES = 30, MOST_SHARED_WORKTREES = 50 };

static Guard guard;
static StringList kept_worktrees;

static void share_with_project(Session *session, const char *path, const char *layer) {
    Policy *policy = &session->loaded.policy;
    bool read_only = session->read_only || session_is_overlaid(session);
    RuleList *rules = read_only ? &policy->files.read : &policy->files.write;
    if (path && !rules_find(rules, path))
        rules_append(rules, &(Rule){.text = (char *)path, .layer = {LAYER_FLAGS, layer}});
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

static void report(const char *path, const char *reason, const char *restore, void *context) {
    Session *session = context;
    static size_t told;
    audit_report(AUDIT_GUARD, session->service.id, session->place.project,
                 json_pack("{s:o, s:o}", "path", json_from_text(path), "reason", json_from_text(reason)));
    AUTO_FREE char *notice = string_format("%s: set aside %s, which could make your git run code. If you want it, run "
                                           "this once the session has ended: %s",
                                           path, reason, restore);
    if (++told <= MOST_NOTICES)
        relay_notice(&session->relay, notice);
    if (told == MOST_NOTICES)
        relay_notice(&session->relay, "from here on, what is set aside is named only in: sandvault audit log");
}

// Git prunes the record of a worktree whose .git file it cannot see, so that one file is shown. Once the session has
// started nothing more can be shared, and the record is made read-only instead.
static void keep_worktree(const char *record, void *context) {
    Session *session = context;
    AUTO_FREE char *file = list_contains(&kept_worktrees, record) ? NULL : git_worktree_file_of(record);
    if (!file)
        return;
    list_add(&kept_worktrees, record);
    if (plan_find_share(&session->plan, file) || path_below(file, session->project.shared))
        return;
    if (!session->started && kept_worktrees.count <= MOST_SHARED_WORKTREES &&
        ceiling_check_share(&session->loaded.ceiling, file, false, false, &(Error){0}) &&
        session_offer(session, file, SHARE_PUBLIC))
        return;
    AUTO_MASKS Masks masks = {0};
    list_add(session->started ? &masks.paths[MASK_PROTECT] : &session->plan.masks.paths[MASK_PROTECT], record);
    AUTO_MESSAGE Message order = {.type = CALLER_MASK};
    masks_put(&order, &masks);
    if (session->started)
        session_order(session, &order);
}

static void mask(Session *session, const char *folder, const char *name, MaskKind for_folder, struct stat *status) {
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    // A link is left to the guard, which puts it back.
    if (lstat(path, status) == 0 && !S_ISLNK(status->st_mode))
        list_add(&session->plan.masks.paths[S_ISDIR(status->st_mode) ? for_folder : MASK_PROTECT], path);
}

static void guard_tree(Session *session, const char *tree) {
    list_add(&guard.trees, tree);
    mask(session, tree, ".git", MASK_PIN, &(struct stat){0});
}

// Those in which the session starts: a worktree, a submodule, or both.
static void guard_inner_trees(Session *session) {
    AUTO_FREE char *folder = string_copy(session->place.directory);
    for (; is_writable(session, folder) && strcmp(folder, session->place.project) != 0; path_go_up(folder)) {
        AUTO_FREE char *repository = git_folder_of(folder);
        if (repository)
            guard_tree(session, folder);
    }
}

static void guard_repository(Session *session, const char *repository) {
    list_add(&guard.repositories, repository);
    const char *top = plan_find_share(&session->plan, repository)->path;
    for (AUTO_FREE char *folder = string_copy(repository); strcmp(folder, top) != 0; path_go_up(folder))
        list_add(&session->plan.masks.paths[MASK_PIN], folder);
}

static void guard_project(Session *session, const char *project) {
    AUTO_FREE char *repository = git_folder_of(project), *plain = string_format("%s/.git", project);
    if (!repository && git_is_repository(project))
        repository = string_copy(project);
    else
        guard_tree(session, project);
    guard_inner_trees(session);
    if (repository && is_writable(session, repository)) {
        mask(session, repository, "hooks", MASK_PROTECT, &guard.scan.skipped_hooks);
        if (strcmp(repository, plain) != 0)
            guard_repository(session, repository);
    }
}

static bool is_guarded(const char *path) {
    for (size_t i = 0; i < guard.trees.count; i++) {
        const char *below = path_below(path, guard.trees.items[i]);
        if (below && (!below[0] || path_below(below, ".git")))
            return true;
    }
    return list_contains(&guard.repositories, path);
}

// Such as another repository of the caller's, or the .git of a project that is otherwise read-only.
static void guard_share(Session *session, const char *path) {
    AUTO_FREE char *repository = git_folder_of(path), *plain = string_format("%s/.git", path);
    if (repository)
        guard_tree(session, path);
    else if (git_is_repository(path))
        guard_repository(session, path);
    else
        return;
    if (!repository || strcmp(repository, plain) == 0)
        mask(session, repository ? repository : path, "hooks", MASK_PROTECT, &(struct stat){0});
}

static void forget_guard(void) {
    guard_free(&guard);
    list_free(&kept_worktrees);
}

bool session_prepare_guard(Session *session, Error *error) {
    const Plan *plan = &session->plan;
    const char *project = session->place.project;
    forget_guard();
    guard = (Guard){.on_set_aside = report, .on_worktree = keep_worktree, .context = session};
    if (project[0] && is_writable(session, project) && !session_is_overlaid(session))
        guard_project(session, project);
    for (const Share *share = plan->shares; share < plan->shares + plan->share_count; share++)
        if (share->access == SHARE_WRITE && strcmp(share->path, project) != 0 && !is_guarded(share->path))
            guard_share(session, share->path);
    return guard.trees.count + guard.repositories.count == 0 || guard_begin(&guard, error) ||
           error_wrap(error, "git cannot be guarded");
}

static void fail_session(const Error *failure, void *context) {
    AUTO_MESSAGE Message order = {.type = CALLER_FAIL};
    wire_put_text(&order, failure->message);
    session_order(context, &order);
}

bool session_start_guard(Session *session, Error *error) {
    if (guard.places)
        guard_watch_start(&guard, fail_session);
    return true;
}

bool session_end_guard(Session *session, Error *error) {
    guard_watch_stop();
    bool fine = !guard.places || guard_check(&guard, error);
    forget_guard();
    return fine || error_wrap(error, "look at the repository before you run git in it");
}
