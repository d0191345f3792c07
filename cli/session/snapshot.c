// Telling what a session changed: by a snapshot before and after it, or without one by a scan of the risky files.
#include <string.h>

#include "cli/client/audit_report.h"
#include "cli/fs/native.h"
#include "cli/session/steps.h"
#include "cli/snapshot/flagged.h"
#include "cli/ui/output.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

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
    if (!session_wants_snapshot(session) || session->captures[0].project)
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

// Where no ACL will be set, the snapshot comes before the search for set-ID files, and usually spares it the project.
bool session_take_snapshot_early(Session *session, Error *error) {
    const Plan *plan = &session->plan;
    bool expects_acl = plan->sharing == SHARING_WANT_ACL || !native_can_mount();
    if (expects_acl || !plan->project[0] || !session_wants_snapshot(session))
        return true;
    if (!session_await_terms(session, error))
        return false;
    if (plan->sharing != SHARING_IDMAP)
        return true;
    return session_take_snapshot(session, error);
}

static bool is_captured(const Session *session, const char *path) {
    for (size_t i = 0; i < COUNT_OF(session->captures); i++)
        if (session->captures[i].project && path_below(path, session->captures[i].project))
            return true;
    return false;
}

static bool needs_risk_scan(const Session *session, size_t index) {
    const Plan *plan = &session->plan;
    const Share *share = &plan->shares[index];
    if (plan->project[0] && path_below(share->path, plan->project))
        return index == 0 && can_change_project(plan) && !session->captures[0].project;
    return share->access == SHARE_WRITE && !is_captured(session, share->path);
}

bool session_scan_risks(Session *session, Error *error) {
    const Plan *plan = &session->plan;
    const char *worktree = find_outer_worktree(session);
    session->risk_scans = memory_allocate(plan->share_count + 1, sizeof *session->risk_scans);
    for (size_t i = 0; i < plan->share_count; i++) {
        if (!needs_risk_scan(session, i))
            continue;
        const Share *share = &plan->shares[i];
        RiskScan *scan = &session->risk_scans[session->risk_scan_count++];
        *scan = (RiskScan){
            .path = share->path,
            .folder = share->fd,
            .listings = &session->listings,
            .only_programs = share->path != worktree && strcmp(share->path, plan->project) != 0,
            .has_new_acls = plan->sharing == SHARING_ACL,
        };
        risk_scan_begin(scan);
    }
    return true;
}

static void report_flagged(const Session *session, const Flagged *line) {
    output_notice("%s has changed, and could run code outside the sandbox (%s)%s%s", line->path, line->reason,
                  line->others ? "; so have " : "", line->others ? line->others : "");
    audit_report(AUDIT_GUARD, session->service.id, session->plan.project,
                 json_pack("{s:o, s:s}", "path", json_from_text(line->path), "reason", line->reason));
}

static void flag_without_snapshot(const Session *session, const RiskScan *scan) {
    AUTO_JSON *changed = json_object();
    AUTO_LIST StringList unchecked = {0};
    risk_scan_end(scan, changed, &unchecked);
    AUTO_FLAGGED FlaggedList flagged = {0};
    const char *prefix = strcmp(scan->path, session->plan.project) == 0 ? "." : scan->path;
    const char *path = NULL;
    const json_t *value = NULL;
    json_object_foreach(changed, path, value) {
        AUTO_FREE char *shown = path_join(prefix, path);
        Risk risk = (Risk)json_integer_value(value);
        flagged_add(&flagged, shown, risk, risk_describe(risk));
    }
    size_t left_out = flagged_shorten(&flagged);
    for (size_t i = 0; i < flagged.count; i++)
        report_flagged(session, &flagged.items[i]);
    if (left_out)
        output_notice("so have %zu more such files; with --snapshot, `sandvault diff` lists all", left_out);
    if (unchecked.count) {
        AUTO_FREE char *folder = path_join(scan->path, unchecked.items[0]);
        output_notice("cannot check all of %s%s for changes that could run code outside the sandbox", folder,
                      unchecked.count > 1 ? " and other folders" : "");
    }
}

// The command has run, so its exit status stands whatever happens here.
bool session_report_changes(Session *session, Error *error) {
    for (size_t i = 0; i < session->risk_scan_count; i++)
        flag_without_snapshot(session, &session->risk_scans[i]);
    bool has_two_summaries = session->captures[1].project;
    for (size_t i = 0; i < COUNT_OF(session->captures); i++) {
        if (has_two_summaries && !session->captures[i].is_quiet)
            output_notice("in %s:", session->captures[i].project);
        capture_end(&session->captures[i]);
    }
    return true;
}
