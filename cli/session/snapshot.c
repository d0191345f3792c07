// Telling what a session changed: by a snapshot before and after it, or without one by a scan of the risky files.
#include "cli/client/audit_report.h"
#include "cli/session/steps.h"
#include "cli/snapshot/risk.h"
#include "cli/ui/output.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { MAX_FLAGGED = 20 };

bool session_begin_capture(Session *session, Capture *capture, const char *path, ViewKind view, Error *error) {
    AUTO_FREE char *command = text_quote_words(&session->launch.command);
    CaptureRequest request = {
        .id = session->service.id,
        .command = command,
        .project = path,
        .view = view,
        .is_quiet = session_is_quiet(session),
    };
    if (capture_begin(capture, &request, error))
        return true;
    if (view != VIEW_NONE)
        return error_wrap(error, "cannot make a view of the project, so the session did not start");
    return error_set(error,
                     "cannot take a snapshot, so the session did not start: %s. To go without, add --no-snapshot",
                     error->message);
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

// A linked worktree belongs to the project, but may lie outside its folder. Returns its path if the session starts in
// one such, and may write there.
static const char *find_outer_worktree(const Session *session) {
    const Plan *plan = &session->plan;
    const Share *start = plan_find_share(plan, session->launch.directory);
    if (!plan->project[0] || !start || start->access != SHARE_WRITE)
        return NULL;
    return path_overlaps(start->path, plan->project) ? NULL : start->path;
}

bool session_take_snapshot(Session *session, Error *error) {
    if (!session_wants_snapshot(session))
        return true;
    // The scratch project has only its shared folder.
    const char *path = session->plan.project[0] ? session->plan.project : session->project.shared;
    if (!session_begin_capture(session, &session->captures[0], path, VIEW_NONE, error))
        return false;
    const char *worktree = find_outer_worktree(session);
    if (!worktree)
        return true;
    return session_begin_capture(session, &session->captures[1], worktree, VIEW_NONE, error);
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
    AUTO_RISK_SCAN RiskScan after = {.earlier = &session->risk_scan};
    AUTO_LIST StringList changed = {0};
    risk_scan_take(session->plan.shares[0].fd, &after);
    risk_scan_compare(&session->risk_scan, &after, &changed);
    for (size_t i = 0; i < changed.count && i < MAX_FLAGGED; i++) {
        const char *path = changed.items[i];
        const char *reason = risk_describe(risk_classify(path, false));
        output_notice("%s has changed, and could run code outside the sandbox (%s)", path, reason);
        audit_report(AUDIT_GUARD, session->service.id, session->plan.project,
                     json_pack("{s:o, s:s}", "path", json_from_text(path), "reason", reason));
    }
    if (changed.count > MAX_FLAGGED)
        output_notice("so have %zu more such files; with --snapshot, `sandvault diff` lists all",
                      changed.count - MAX_FLAGGED);
}

// The command has run, so its exit status stands whatever happens here.
bool session_report_changes(Session *session, Error *error) {
    if (needs_risk_scan(session))
        flag_without_snapshot(session);
    bool has_two_summaries = session->captures[1].project;
    for (size_t i = 0; i < COUNT_OF(session->captures); i++) {
        if (has_two_summaries && !session->captures[i].is_quiet)
            output_notice("in %s:", session->captures[i].project);
        capture_end(&session->captures[i]);
    }
    return true;
}
