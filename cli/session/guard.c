// Runs the guard (cli/git/guard.h) for a session, and tells the person and the audit log what it set aside.
#include <string.h>

#include "cli/client/audit_report.h"
#include "cli/git/guard_watch.h"
#include "cli/project/take_over.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/clock.h"

#define AUDIT_HINT "from here on, what is set aside is named only in: sandvault audit log"

enum { MAX_NOTICES = 30, MAX_INERT_NOTICES = 3, MAX_RECORDS = 2000 };
enum { END_WAIT_MS = 3000, END_POLL_MS = 20 };

static void record(const GuardRecord *of, const char *path, const char *reason) {
    audit_report(AUDIT_GUARD, of->id, of->project,
                 json_pack("{s:o, s:o}", "path", json_from_text(path), "reason", json_from_text(reason)));
}

// A tool that tries the same thing again is told of once.
static void report_finding(const GuardRecord *of, const GuardFinding *finding, void *context) {
    Session *session = context;
    GitState *git = &session->git;
    if (git->record_count++ < MAX_RECORDS)
        record(of, finding->path, finding->reason);
    if (!finding->notice[0] || json_object_size(git->told) == MAX_NOTICES ||
        json_object_get(git->told, finding->notice))
        return;
    git->inert_count += finding->is_inert;
    if (finding->is_inert && git->inert_count > MAX_INERT_NOTICES) {
        if (git->inert_count == MAX_INERT_NOTICES + 1)
            relay_notice(&session->relay, "more such files were set aside; see: sandvault audit log");
        return;
    }
    json_object_set_new_nocheck(git->told, finding->notice, json_true());
    relay_notice(&session->relay, finding->notice);
    if (json_object_size(git->told) == MAX_NOTICES)
        relay_notice(&session->relay, AUDIT_HINT);
}

// Sessions of several projects may have written there, and the last of them to end does this for all.
static void take_over_root(const char *root, int fd, const StringList *spared, const ProjectList *projects) {
    Error error = {0};
    if (!take_over(fd, projects, spared, &error))
        output_notice("some files in %s still belong to the agent's account: %s", root, error.message);
}

static void take_over_for_session(const char *root, int fd, const StringList *spared, void *context) {
    Session *session = context;
    ProjectList *projects = &session->service.projects;
    // The list was made before a new project's account was.
    if (session->project.uid && !projects_find(projects, session->project.path))
        projects_add(projects, &session->project);
    take_over_root(root, fd, spared, projects);
}

static void send_kept(void *context) {
    session_update_git(context);
}

bool session_begin_guard(Session *session, Error *error) {
    Guard *guard = &session->git.guard;
    if (guard->record.roots.count == 0)
        return true;
    guard->record.id = string_copy(session->service.id);
    guard->record.project = string_copy(session->place.project);
    guard->on_finding = report_finding;
    guard->on_worktree = session_keep_worktree;
    guard->take_over = take_over_is_possible ? take_over_for_session : NULL;
    guard->kept = &session->git.kept;
    guard->on_kept = send_kept;
    guard->context = session;
    session->git.told = json_object();
    if (!guard_begin(guard, error))
        return error_wrap(error, "git cannot be guarded");
    session->git.is_guarding = true;
    return true;
}

static void on_guard_failure(const Error *failure, void *context) {
    Session *session = context;
    session->git.has_ended_session = true;
    session_send_failure(session, failure);
    record(&session->git.guard.record, session->git.guard.record.roots.items[0], failure->message);
}

bool session_start_guard(Session *session, Error *error) {
    if (session->git.is_guarding && session->git.guard.record.watched.count)
        guard_watch_start(&session->git.guard, on_guard_failure);
    return true;
}

void session_check_git_now(Session *session) {
    Error error = {0};
    if (session->git.is_guarding && session->git.guard.record.watched.count &&
        !guard_check(&session->git.guard, &error))
        on_guard_failure(&error, session);
}

// It may be called again, and then does nothing.
bool session_end_guard(Session *session, Error *error) {
    guard_watch_stop();
    if (!session->git.is_guarding)
        return true;
    session->git.is_guarding = false;
    if (session->started)
        session_check_worktrees_last(session, error);
    bool is_safe = guard_end(&session->git.guard, session->has_ended || !session->started, error);
    Error why;
    if (session->started && !session->plan.ephemeral && !kept_save(&session->git.kept, &why))
        output_notice("what the guard has set aside will not apply in later sessions: %s", why.message);
    if (!is_safe)
        return error_wrap(error, "look at the repository before you run git in it");
    return true;
}

static void report_late_finding(const GuardRecord *of, const GuardFinding *finding, void *context) {
    size_t *count = context;
    record(of, finding->path, finding->reason);
    if (!finding->notice[0])
        return;
    if (*count == 0)
        output_notice("session %s ended before git could be checked, so that is done now", of->id);
    if (*count < MAX_NOTICES)
        output_notice("%s", finding->notice);
    else if (*count == MAX_NOTICES)
        output_notice(AUDIT_HINT);
    ++*count;
}

// With no helper there are no sessions.
static bool is_running(const char *id) {
    AUTO_SERVICE Service service = NO_SERVICE;
    AUTO(session_list_free) SessionList sessions = {0};
    if (!service_connect(&service, &(Error){0}) || !service_list_sessions(&service, &sessions, &(Error){0}))
        return false;
    for (size_t i = 0; i < sessions.count; i++)
        if (strcmp(sessions.items[i].id, id) == 0)
            return true;
    return false;
}

// The agent outlives its sandvault by a moment, in which it could plant again.
static bool wait_for_end(const char *id) {
    int64_t deadline = clock_now_ms() + END_WAIT_MS;
    while (is_running(id)) {
        if (clock_now_ms() > deadline)
            return false;
        clock_sleep_ms(END_POLL_MS);
    }
    return true;
}

static void take_over_late(const char *root, int fd, const StringList *spared, void *context) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (service_connect(&service, &(Error){0}))
        take_over_root(root, fd, spared, &service.projects);
}

// A folder that was moved cannot be told from one that was deleted.
static void warn_of_missing_roots(const GuardRecord *of) {
    for (size_t i = 0; i < of->roots.count; i++)
        if (lstat(of->roots.items[i], &(struct stat){0}) != 0)
            output_notice("warning: session %s ended before git could be checked, and %s is no longer there. If you "
                          "moved it, look at its repositories before you run git in them",
                          of->id, of->roots.items[i]);
}

void session_finish_abandoned(void) {
    AUTO_LIST StringList ids = {0};
    guard_record_list(&ids);
    for (size_t i = 0; i < ids.count; i++) {
        size_t count = 0;
        AUTO(guard_free) Guard guard = {.on_finding = report_late_finding, .context = &count};
        guard.take_over = take_over_is_possible ? take_over_late : NULL;
        Error error = {0};
        if (guard_record_take_abandoned(ids.items[i], &guard.record, &error)) {
            warn_of_missing_roots(&guard.record);
            guard_end(&guard, wait_for_end(ids.items[i]), &error);
        }
        if (error.message[0])
            output_notice("warning: look at the repository before you run git in it: %s", error.message);
    }
}
