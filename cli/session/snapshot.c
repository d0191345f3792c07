// A session's snapshots, and its view with --overlay.
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/client/audit_report.h"
#include "cli/fs/caller.h"
#include "cli/fs/native.h"
#include "cli/session/session.h"
#include "cli/snapshot/pending.h"
#include "cli/snapshot/risk.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

enum { MOST_FLAGGED = 20 };

static bool begin(Session *session, Capture *capture, const char *path, ViewKind view, Error *error) {
    AUTO_FREE char *command = text_quote_words(&session->launch.command);
    CaptureRequest request = {session->service.id, command, path, view, session_is_quiet(session)};
    if (capture_begin(capture, &request, error))
        return true;
    if (view)
        return error_wrap(error, "cannot make a view of the project, so the session did not start");
    return error_set(error,
                     "cannot take a snapshot, so the session did not start: %s. To go without, add --no-snapshot",
                     error->message);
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
    return string_format("%s/views/trial-%s", caller_state_folder(), session->service.id);
}

bool session_open_trial_view(Session *session, Error *error) {
    static const char *const layers[] = {VIEW_UPPER, VIEW_WORK};
    AUTO_FREE char *path = trial_view_path(session);
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        AUTO_FREE char *layer = path_join(path, layers[i]);
        if (!caller_make_folders(layer, error))
            return error_wrap(error, "cannot make a view of the project, so the session did not start");
    }
    return share_as_view(&session->plan, TAKE(path), error);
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
    if (!begin(session, capture, plan->project, is_layered ? VIEW_OVERLAYFS : VIEW_CLONE, error))
        return false;
    return share_as_view(plan, string_format("%s%s", capture->view_path, is_layered ? "" : "/" VIEW_TREE), error);
}

static bool suits_overlayfs(const Session *session) {
    const char *sharing = arguments_value(session->arguments, "share");
    AUTO_CLOSE int views = caller_open_state("views", &(Error){0});
    // Through it, only files of the caller's own group can be changed, and none whose ACL names the account.
    AUTO_CLOSE int project = tree_open(session->plan.shares[0].fd, ".");
    struct stat status;
    return !(sharing && strcmp(sharing, "acl") == 0) && native_suits_overlayfs(views) && fstat(project, &status) == 0 &&
           status.st_gid == getegid() && !native_plain_mode(project, &status.st_mode);
}

static bool read_view(const Session *session, PlanView *kind, Error *error) {
    static const char *const names[] = {
        [PLAN_VIEW_LAYERS] = "overlayfs", [PLAN_VIEW_CLONE] = "clone", [PLAN_VIEW_APART] = "apart"};
    const char *name = arguments_value(session->arguments, "view");
    *kind = name ? PLAN_VIEW_APART : suits_overlayfs(session) ? PLAN_VIEW_LAYERS : PLAN_VIEW_CLONE;
    while (name && *kind && strcmp(names[*kind], name) != 0)
        --*kind;
    if (!native_can_mount() && *kind == PLAN_VIEW_CLONE)
        *kind = PLAN_VIEW_APART;
    if (name && *kind == PLAN_VIEW_LAYERS && !suits_overlayfs(session))
        return error_set(error, "overlayfs cannot be used here; leave --view out, and a clone will be used");
    return *kind || error_set(error, "--view takes overlayfs, clone or apart, not '%s'", name);
}

bool session_choose_view(Session *session, Error *error) {
    const char *project = session->plan.project;
    if (!session_is_overlaid(session))
        return true;
    if (!project[0] || !path_below(session->launch.directory, project))
        return error_set(error, "--overlay covers only a project's own folder; start the session in %s",
                         project[0] ? project : "one");
    if (session->plan.shares[0].access != SHARE_WRITE)
        return error_set(error, "--overlay needs a project that the agent may write; leave out --read-only");
    for (size_t i = 1; i < session->plan.share_count; i++)
        if (session->plan.shares[i].access == SHARE_WRITE && path_overlaps(session->plan.shares[i].path, project))
            return error_set(error, "with --overlay, %s cannot be shared for writing: it overlaps the project",
                             session->plan.shares[i].path);
    return read_view(session, &session->plan.view_kind, error);
}

// With --read-only, a part of it may still be shared for writing.
static bool can_change_project(const Plan *plan) {
    for (size_t i = 0; plan->project[0] && i < plan->share_count; i++)
        if (plan->shares[i].access == SHARE_WRITE && path_below(plan->shares[i].path, plan->project))
            return true;
    return false;
}

bool session_wants_snapshot(const Session *session) {
    const Setting *wanted = &session->loaded.policy.snapshot;
    const Plan *plan = &session->plan;
    bool is_writable = !plan->project[0] || can_change_project(plan);
    // Making a view takes a snapshot of its own.
    if (plan->view_kind)
        return false;
    if (wanted->present)
        return wanted->number;
    return session->for_person && is_writable;
}

bool session_take_snapshot(Session *session, Error *error) {
    const Plan *plan = &session->plan;
    if (!session_wants_snapshot(session))
        return true;
    if (!begin(session, &session->captures[0], plan->project[0] ? plan->project : session->project.shared, VIEW_NONE,
               error))
        return false;
    // A linked worktree belongs to the project, but may lie outside its folder.
    const Share *start = plan_find_share(plan, session->launch.directory);
    return !start || start->access != SHARE_WRITE || !plan->project[0] || path_overlaps(start->path, plan->project) ||
           begin(session, &session->captures[1], start->path, VIEW_NONE, error);
}

static bool needs_risk_scan(const Session *session) {
    return can_change_project(&session->plan) && !session->captures[0].project;
}

bool session_scan_risks(Session *session, Error *error) {
    if (needs_risk_scan(session))
        risk_scan_take(session->plan.shares[0].fd, &session->risk_scan);
    return true;
}

static void flag_without_snapshot(const Session *session) {
    AUTO_RISK_SCAN RiskScan after = {&session->risk_scan};
    AUTO_LIST StringList changed = {0};
    risk_scan_take(session->plan.shares[0].fd, &after);
    risk_scan_compare(&session->risk_scan, &after, &changed);
    for (size_t i = 0; i < changed.count && i < MOST_FLAGGED; i++) {
        const char *path = changed.items[i], *reason = risk_describe(risk_classify(path, false));
        output_notice("%s has changed, and could run code outside the sandbox (%s)", path, reason);
        audit_report(AUDIT_GUARD, session->service.id, session->plan.project,
                     json_pack("{s:o, s:s}", "path", json_from_text(path), "reason", reason));
    }
    if (changed.count > MOST_FLAGGED)
        output_notice("so have %zu more such files; with --snapshot, `sandvault diff` lists all",
                      changed.count - MOST_FLAGGED);
}

// The command has run, so its exit status stands whatever happens here.
bool session_report_changes(Session *session, Error *error) {
    if (needs_risk_scan(session))
        flag_without_snapshot(session);
    for (size_t i = 0; i < COUNT_OF(session->captures); i++) {
        if (session->captures[1].project && !session->captures[i].is_quiet)
            output_notice("in %s:", session->captures[i].project);
        capture_end(&session->captures[i]);
    }
    return true;
}
