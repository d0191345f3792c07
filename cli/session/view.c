// --overlay: the agent works on a view of the project, and the project itself stays as it is.
#include <fcntl.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/native.h"
#include "cli/project/acl_parents.h"
#include "cli/session/steps.h"
#include "cli/snapshot/pending.h"
#include "lib/base/descriptor.h"
#include "lib/base/lock.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

#define TRIAL_PREFIX "trial-"

static bool suits_overlayfs(const Session *session) {
    if (session->options.share == SHARE_BY_ACL)
        return false;
    AUTO_CLOSE int views = caller_open_state("views", &(Error){0});
    if (!native_suits_overlayfs(views))
        return false;
    AUTO_CLOSE int project = tree_open(session->plan.shares[0].fd, ".");
    struct stat status;
    if (fstat(project, &status) != 0)
        return false;
    // Through overlayfs, only files of the caller's own group can be changed, and none whose ACL names the account.
    if (status.st_gid != getegid())
        return false;
    bool has_acl = native_plain_mode(project, &status.st_mode);
    return !has_acl;
}

static bool choose_kind(const Session *session, PlanView *kind, Error *error) {
    *kind = session->options.view;
    if (*kind == PLAN_VIEW_LAYERS && !suits_overlayfs(session))
        return error_set(error, "overlayfs cannot be used here; leave --view out, and a clone will be used");
    if (*kind == PLAN_VIEW_NONE)
        *kind = suits_overlayfs(session) ? PLAN_VIEW_LAYERS : PLAN_VIEW_CLONE;
    // Only a mount can put the clone at the project's own path.
    if (*kind == PLAN_VIEW_CLONE && !native_can_mount())
        *kind = PLAN_VIEW_APART;
    return true;
}

bool session_choose_view(Session *session, Error *error) {
    Plan *plan = &session->plan;
    if (!session->options.overlay)
        return true;
    if (!plan->project[0] || !path_below(session->launch.directory, plan->project))
        return error_set(error, "--overlay covers only a project's own folder; start the session in %s",
                         plan->project[0] ? plan->project : "one");
    if (plan->shares[0].access != SHARE_WRITE)
        return error_set(error, "--overlay needs a project that the agent may write; leave out --read-only");
    for (size_t i = 1; i < plan->share_count; i++)
        if (plan->shares[i].access == SHARE_WRITE && path_overlaps(plan->shares[i].path, plan->project))
            return error_set(error, "with --overlay, %s cannot be shared for writing: it overlaps the project",
                             plan->shares[i].path);
    if (!acl_parents_check(caller_state_folder(), error))
        return error_wrap(error, "the view would lie in $XDG_STATE_HOME");
    return choose_kind(session, &plan->view_kind, error);
}

// Takes `path` over.
static bool share_as_view(Plan *plan, char *path, Error *error) {
    plan->view.path = path;
    plan->view.fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (plan->view.fd < 0)
        return error_errno(error, "cannot open %s", path);
    return true;
}

// Beside the real views, since what can be mounted depends on the file system.
static char *trial_view_path(const Session *session) {
    return string_format("%s/views/" TRIAL_PREFIX "%s", caller_state_folder(), session->service.id);
}

// A trial view is locked while it is in use, so one that is not was left by a CLI that was killed. It holds nothing.
static void remove_stale_trial_views(int views) {
    AUTO_LIST StringList names = {0};
    tree_list_names(views, &names);
    for (size_t i = 0; i < names.count; i++)
        if (text_starts_with(names.items[i], TRIAL_PREFIX) && !lock_is_held(views, names.items[i]))
            tree_remove(views, names.items[i], &(Error){0});
}

bool session_open_trial_view(Session *session, Error *error) {
    static const char *const layers[] = {VIEW_UPPER, VIEW_WORK};
    // Held until the new view has its own lock.
    AUTO_CLOSE int views = caller_lock_state("views", error);
    if (views < 0)
        return false;
    remove_stale_trial_views(views);
    AUTO_FREE char *path = trial_view_path(session);
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        AUTO_FREE char *layer = path_join(path, layers[i]);
        if (!caller_make_folders(layer, error))
            return error_wrap(error, "cannot make a view of the project, so the session did not start");
    }
    if (!share_as_view(&session->plan, TAKE(path), error))
        return false;
    flock(session->plan.view.fd, LOCK_EX | LOCK_NB);
    return true;
}

void session_remove_trial_view(Session *session) {
    Share *view = &session->plan.view;
    if (view->path)
        descriptor_close(&view->fd);
    memory_release(&view->path);
    AUTO_FREE char *path = trial_view_path(session);
    tree_remove(AT_FDCWD, path, &(Error){0});
}

bool session_make_view(Session *session, Error *error) {
    Plan *plan = &session->plan;
    if (!plan->view_kind)
        return true;
    Capture *capture = &session->captures[0];
    bool is_layered = plan->view_kind == PLAN_VIEW_LAYERS;
    if (!session_begin_capture(session, capture, plan->project, is_layered ? VIEW_OVERLAYFS : VIEW_CLONE, error))
        return false;
    return share_as_view(plan, string_format("%s%s", capture->view_path, is_layered ? "" : "/" VIEW_TREE), error);
}
