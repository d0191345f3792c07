// What a session shares. The CLI opens each share itself, so the caller's own rights decide what can be shared.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/fs/mounts.h"
#include "cli/git/config.h"
#include "cli/git/layout.h"
#include "cli/project/acl_parents.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"
#include "lib/policy/ceiling.h"

static bool open_share(Session *session, const char *path, ShareAccess access, Error *error) {
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot share %s", path);
    return plan_add_share(&session->plan, path, fd, access, error);
}

// Whether `folder` is `path`, or lies above it, under any name: in another letter case, or by a bind mount.
static bool holds_by_identity(const char *folder, const char *path) {
    struct stat wanted;
    if (stat(folder, &wanted) != 0)
        return false;
    AUTO_FREE char *above = string_copy(path);
    do {
        struct stat status;
        if (stat(above, &status) == 0 && status.st_dev == wanted.st_dev && status.st_ino == wanted.st_ino)
            return true;
    } while (path_go_up(above));
    return false;
}

static bool overlaps_by_any_name(const char *path, const char *own) {
    AUTO_LIST StringList names = {0};
    mounts_list_other_names(own, &names);
    for (size_t i = 0; i < names.count; i++)
        if (path_overlaps(path, names.items[i]))
            return true;
    return path_overlaps(path, own) || holds_by_identity(path, own) || holds_by_identity(own, path);
}

static bool check_and_open_share(Session *session, const char *path, ShareAccess access, Error *error) {
    const char *const own[] = {caller_config_folder(), caller_state_folder(), writable_list_folder()};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (overlaps_by_any_name(path, own[i]))
            return error_set(error,
                             "cannot share %s: sandvault keeps your settings or state in %s; share a narrower folder",
                             path, own[i]);
    struct stat status;
    if (lstat(path, &status) != 0)
        return error_errno(error, "cannot share %s", path);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return error_set(error, "cannot share %s: only files and folders can be shared", path);
    if (access == SHARE_WRITE && status.st_uid != geteuid())
        return error_set(error, "cannot hand %s to an agent: you do not own it; copy it, or share it with --read",
                         path);
    return open_share(session, path, access, error);
}

static bool share_path(Session *session, const char *path, ShareAccess access, Error *error) {
    if (!acl_parents_check(path, error))
        return false;
    return check_and_open_share(session, path, access, error);
}

// With --overlay only the CLI uses the project's own folder, so the folder may be one that the helper cannot reach.
static bool share_project(Session *session, const char *project, Error *error) {
    // `why` takes no --overlay, and must answer for such a session too.
    bool is_shared_itself = !session->options.overlay && !session->is_inquiry;
    if (is_shared_itself && !acl_parents_check(project, error)) {
        AUTO_FREE char *cause = string_copy(error->message);
        return error_set(error, "%s. Or have the agent work on a copy: add --overlay, or --clone with its path", cause);
    }
    return check_and_open_share(session, project, session->read_only ? SHARE_READ : SHARE_WRITE, error);
}

// Root refuses a whole plan if one share overlaps such a path.
static bool is_reserved(const Session *session, const char *path) {
    const char *const reserved[] = {LAYOUT_RESERVED_PATHS, session->project.home, session->project.shared};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (reserved[i][0] && path_overlaps(path, reserved[i]))
            return true;
    const ProjectList *projects = &session->service.projects;
    for (size_t i = 0; i < projects->count; i++)
        if (path_overlaps(path, projects->items[i].shared))
            return true;
    return false;
}

bool session_try_share(Session *session, const char *path, ShareAccess access) {
    if (is_reserved(session, path))
        return false;
    return share_path(session, path, access, &(Error){0});
}

bool session_sees_system_path(const char *path) {
    static const char *const system_paths[] = {LAYOUT_SYSTEM_PATHS};
    for (size_t i = 0; i < COUNT_OF(system_paths); i++)
        if (path_below(path, system_paths[i]))
            return true;
    return false;
}

static bool share_all(Session *session, const RuleList *rules, ShareAccess access, Error *error) {
    for (size_t i = 0; i < rules->count; i++)
        if (!share_path(session, rules->items[i].text, access, error))
            return false;
    return true;
}

bool session_open_shares(Session *session, Error *error) {
    const char *project = session->place.project;
    const Policy *policy = &session->loaded.policy;
    session->plan.project = string_copy(project);
    // The project must be the plan's first share.
    if (project[0]) {
        if (!share_project(session, project, error))
            return false;
    }
    // Not by share_path, which refuses all of sandvault's own state.
    if (session->own_share) {
        if (!open_share(session, session->own_share, SHARE_WRITE, error))
            return false;
    }
    if (!share_all(session, &policy->files.write, SHARE_WRITE, error))
        return false;
    return share_all(session, &policy->files.read, SHARE_READ, error);
}

// The list has them already, unless an earlier release has been used since it was made.
bool session_record_known_projects(Session *session, Error *error) {
    const WritableList *list = writable_list_current(error);
    if (!list)
        return false;
    AUTO_LIST StringList missing = {0};
    const ProjectList *projects = &session->service.projects;
    for (const Project *project = projects->items; project < projects->items + projects->count; project++)
        if (project->path[0] == '/' && !writable_list_has_path(list, project->path))
            list_add(&missing, project->path);
    return missing.count == 0 || agent_paths_record(&missing, NULL, error);
}

// --separate-git-dir leaves nothing in the repository that names its work tree. So an agent that could write the
// project's .git could claim any such repository.
char *session_find_separate_repository(const Session *session) {
    const char *project = session->place.project;
    AUTO_FREE char *repository = project[0] ? git_separate_folder_of(project) : NULL;
    if (!repository || !agent_paths_is_recorded(project) || agent_paths_is_recorded(repository))
        return TAKE(repository);
    AUTO_GIT_CONFIG GitConfig config = {0};
    git_config_read(repository, &config);
    if (git_config_get(&config, "core.worktree") || rules_find(&session->loaded.policy.files.write, repository))
        return TAKE(repository);
    AUTO_FREE char *word = text_quote_word(repository);
    output_notice_once(
        "the project's .git now leads to %s, which is not shared, since an agent could have written that "
        ".git; if you did, add this once: --write %s",
        repository, word);
    return NULL;
}

// They count even if this session only reads them, since an overlay's changes are applied there.
static void list_project_folders(const Session *session, StringList *folders) {
    const Place *place = &session->place;
    if (place->project[0])
        list_add(folders, place->project);
    if (place->worktree)
        list_add(folders, place->worktree);
    char *separate = session_find_separate_repository(session);
    if (separate)
        list_adopt(folders, separate);
    // An ephemeral session has only a stand-in here, and its real folders go when it ends.
    if (session->project.uid)
        list_add(folders, session->project.shared);
}

bool session_record_shares(Session *session, Error *error) {
    AUTO_LIST StringList projects = {0};
    list_project_folders(session, &projects);
    AUTO_LIST StringList others = {0};
    const Plan *plan = &session->plan;
    for (const Share *share = plan->shares; share < plan->shares + plan->share_count; share++) {
        // What is shared from sandvault's own state is made for one session, and nothing is ever looked up there.
        bool is_own = path_below(share->path, caller_state_folder());
        if (share->access != SHARE_WRITE || is_own || list_contains(&projects, share->path))
            continue;
        list_add(tree_holds(share->path, ".git") ? &projects : &others, share->path);
    }
    return agent_paths_record(&projects, &others, error);
}

static bool is_within_ceiling(const Session *session, const Share *share) {
    return ceiling_check_share(&session->loaded.ceiling, share->path, true, share->access == SHARE_WRITE, &(Error){0});
}

// The supervisor would refuse the start in any case. Asking it now spares an account and a snapshot, and its refusal
// is still recorded.
bool session_check_ceiling(Session *session, Error *error) {
    const Plan *plan = &session->plan;
    bool project_is_allowed = !plan->project[0] || is_within_ceiling(session, &plan->shares[0]);
    if (project_is_allowed && !session->loaded.above_ceiling)
        return true;
    AUTO_MESSAGE Message request = {.type = REQUEST_POLICY_CHECK};
    AUTO_FREE char *policy = policy_to_text(&session->loaded.policy);
    plan_put(&request, plan);
    wire_put_text(&request, policy);
    if (!service_call(&session->service, &request, NULL, error))
        return false;
    return error_set(error, "the administrator's ceiling changed just now; try again");
}

static bool was_asked_for(const Session *session, const Share *share) {
    return strcmp(share->path, session->plan.project) == 0 || files_is_own_share(&session->loaded.policy, share->path);
}

// What sandvault itself chose to share is only a default, so above the ceiling it is dropped rather than refused.
bool session_clamp_shares(Session *session, Error *error) {
    Plan *plan = &session->plan;
    size_t kept = 0;
    for (size_t i = 0; i < plan->share_count; i++) {
        Share *share = &plan->shares[i];
        if (was_asked_for(session, share) || is_within_ceiling(session, share)) {
            plan->shares[kept++] = *share;
        } else {
            close(share->fd);
            free(share->path);
        }
    }
    plan->share_count = kept;
    return true;
}
