// The CLI opens what it shares, so the caller's own rights decide what can be.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/project/acl_parents.h"
#include "cli/session/session.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/symlinks.h"

static bool open_share(Session *session, const char *path, ShareAccess access, Error *error) {
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    return fd < 0 ? error_errno(error, "cannot share %s", path)
                  : plan_add_share(&session->plan, path, fd, access, error);
}

static bool share_path(Session *session, const char *path, ShareAccess access, Error *error) {
    const char *const own[] = {caller_config_folder(), caller_state_folder()};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (path_overlaps(path, own[i]))
            return error_set(error,
                             "cannot share %s: sandvault keeps your settings or state in %s; share a narrower folder",
                             path, own[i]);
    struct stat status;
    if (!acl_parents_check(path, error))
        return false;
    if (lstat(path, &status) != 0)
        return error_errno(error, "cannot share %s", path);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return error_set(error, "cannot share %s: only files and folders can be shared", path);
    if (access == SHARE_WRITE && status.st_uid != geteuid())
        return error_set(error, "cannot hand %s to an agent: you do not own it; copy it, or share it with --read",
                         path);
    return open_share(session, path, access, error);
}

bool session_offer(Session *session, const char *path, ShareAccess access) {
    // Root refuses a whole plan for the sake of one of these.
    const char *const reserved[] = {LAYOUT_RESERVED_PATHS, session->project.home, session->project.shared};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (reserved[i][0] && path_overlaps(path, reserved[i]))
            return false;
    const ProjectList *projects = &session->service.projects;
    for (size_t i = 0; i < projects->count; i++)
        if (path_overlaps(path, projects->items[i].shared))
            return false;
    return share_path(session, path, access, &(Error){0});
}

bool session_agents_can_write(const Session *session, const char *path) {
    const ProjectList *projects = &session->service.projects;
    for (const Project *project = projects->items; project && project < projects->items + projects->count; project++)
        if ((project->path[0] && path_below(path, project->path)) || path_below(path, project->shared))
            return true;
    const Share *share = plan_find_share(&session->plan, path);
    return share && (share->access == SHARE_WRITE || strcmp(share->path, session->plan.project) == 0);
}

static bool is_out_of_reach(const char *link, const struct stat *status, const void *session) {
    return !session_agents_can_write(session, link);
}

char *session_resolve(const char *path, const void *session) {
    if (path[0] != '/' || access(path, F_OK) != 0)
        return NULL;
    AUTO_FREE char *planted = NULL, *real = symlinks_resolve(path, is_out_of_reach, session, &planted);
    return planted ? NULL : TAKE(real);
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
    ShareAccess access = session->read_only ? SHARE_READ : SHARE_WRITE;
    return (!project[0] || share_path(session, project, access, error)) &&
           (!session->own_share || open_share(session, session->own_share, SHARE_WRITE, error)) &&
           share_all(session, &policy->files.write, SHARE_WRITE, error) &&
           share_all(session, &policy->files.read, SHARE_READ, error);
}

static bool is_within_ceiling(const Session *session, const Share *share, Error *error) {
    return ceiling_check_share(&session->loaded.ceiling, share->path, true, share->access == SHARE_WRITE, error);
}

// The supervisor would refuse the start in any case. Asking now spares an account and a snapshot.
bool session_check_ceiling(Session *session, Error *error) {
    const Plan *plan = &session->plan;
    if (!session->loaded.above_ceiling && (!plan->project[0] || is_within_ceiling(session, &plan->shares[0], error)))
        return true;
    AUTO_MESSAGE Message request = {.type = REQUEST_POLICY_CHECK};
    AUTO_FREE char *policy = policy_to_text(&session->loaded.policy);
    plan_put(&request, plan);
    wire_put_text(&request, policy);
    return service_call(&session->service, &request, NULL, error) &&
           error_set(error, "the administrator's ceiling changed just now; try again");
}

// What sandvault itself chose to share is a default, which the ceiling clamps.
bool session_clamp_shares(Session *session, Error *error) {
    Plan *plan = &session->plan;
    size_t kept = 0;
    for (Share *share = plan->shares; share < plan->shares + plan->share_count; share++) {
        if (strcmp(share->path, plan->project) == 0 || files_is_own_share(&session->loaded.policy, share->path) ||
            is_within_ceiling(session, share, &(Error){0})) {
            plan->shares[kept++] = *share;
        } else {
            close(share->fd);
            free(share->path);
        }
    }
    plan->share_count = kept;
    return true;
}
