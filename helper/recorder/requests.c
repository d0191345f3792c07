#include "helper/recorder/requests.h"

#include <limits.h>
#include <poll.h>
#include <string.h>

#include "helper/recorder/connections.h"
#include "helper/recorder/policies.h"
#include "helper/recorder/reader.h"
#include "helper/recorder/signing.h"
#include "lib/audit/fields.h"
#include "lib/base/descriptor.h"

enum { MOST_LINKS_PER_CALLER = 2048 };

static json_t *get_fields(Message *request) {
    const char *text = wire_get_text(request);
    json_t *fields = strlen(text) <= AUDIT_LONGEST_FIELDS ? json_loads(text, 0, NULL) : NULL;
    request->malformed |= !json_is_object(fields);
    return fields;
}

static AuditSubject subject_of(const Connection *link, const char *project) {
    return (AuditSubject){link->caller->uid, link->caller->user, link->session.session, project};
}

// A link that does not read its replies is dropped rather than waited for.
static void reply(Connection *link, const Error *failure) {
    AUTO_MESSAGE Message message = {0};
    link->done |= !descriptor_wait(link->fd, POLLOUT, 0) || !wire_reply(link->fd, &message, failure);
}

static bool handle_start(Connection *link, Message *request, Error *error) {
    char project[PATH_MAX];
    wire_copy_text(request, project, sizeof project);
    AUTO_JSON *fields = get_fields(request);
    const char *policy = wire_get_text(request);
    request->malformed |= link->running;
    Journal *journal = wire_finish(request, error) ? seal_journal(error) : NULL;
    if (!journal || !seal_read_settings(error))
        return false;
    char hash[AUDIT_HASH_SIZE];
    audit_hash(policy, strlen(policy), hash);
    json_object_set_new(fields, "policy", json_string(hash));
    AUTO_FREE char *text = audit_fields_text(fields);
    AuditSubject subject = subject_of(link, project);
    if (!journal_commit(journal, AUDIT_SESSION_START, &subject, text, error))
        return false;
    reply(link, NULL);
    link->running = true;
    memory_release(&link->session.project);
    link->session.project = string_copy(project);
    policies_record(journal, &subject, hash, policy);
    seal_soon();
    return true;
}

static bool handle_record(Connection *link, Message *request, Error *error) {
    AuditEvent event = audit_event_find(wire_get_text(request));
    bool of_session = wire_get_number(request, 1);
    char project[PATH_MAX];
    wire_copy_text(request, project, sizeof project);
    AUTO_JSON *fields = get_fields(request);
    request->malformed |= event == AUDIT_SESSION_START || event >= AUDIT_FIRST_REPORTED;
    if (!wire_finish(request, error))
        return false;
    if (event == AUDIT_SESSION_END) {
        author_settle(&link->session);
        link->running = false;
    }
    AuditSubject subject = subject_of(link, project);
    subject.session = of_session ? subject.session : NULL;
    if (of_session && !link->session.project)
        link->session.project = string_copy(project);
    author_record(of_session ? &link->session : link->caller, event, &subject, fields);
    return true;
}

static bool handle_report(Connection *link, Message *request, Error *error) {
    AuditEvent event = audit_event_find(wire_get_text(request));
    const char *session = wire_get_text(request);
    char project[PATH_MAX];
    wire_copy_text(request, project, sizeof project);
    AUTO_JSON *fields = get_fields(request);
    request->malformed |= event < AUDIT_FIRST_REPORTED || event >= AUDIT_FIRST_OWN || !audit_session_is_valid(session);
    if (!wire_finish(request, error) || !seal_journal(error))
        return false;
    author_record(link->caller, event, &(AuditSubject){link->caller->uid, link->caller->user, session, project, true},
                  fields);
    reply(link, NULL);
    return true;
}

static bool handle_check(Connection *link, Message *request, Error *error) {
    Journal *journal = wire_finish(request, error) ? seal_journal(error) : NULL;
    if (!journal || !seal_read_settings(error) || !journal_check(journal, error))
        return false;
    reply(link, NULL);
    return true;
}

static bool handle_read(Connection *link, Message *request, Error *error) {
    AUTO(audit_query_free) AuditQuery query = {.uid = link->role == LINK_AUDITOR ? AUDIT_NO_USER : link->caller->uid};
    audit_query_get(request, &query);
    Journal *journal = wire_finish(request, error) ? seal_journal(error) : NULL;
    if (!journal)
        return false;
    if (query.selection == SELECT_ALL && link->role != LINK_AUDITOR)
        return error_set(error, "a bundle holds everyone's records, so only root and the group " AUDITORS_GROUP
                                " may export one; for your own records, run: sandvault audit log --json");
    connections_catch_up();
    link->done = reader_start(journal, link->fd, link->caller->uid, &query, error);
    seal_soon();
    return link->done;
}

// All that a link may ask.
static const struct {
    unsigned type;
    bool from_service, answered;
    bool (*handle)(Connection *link, Message *request, Error *error);
} requests[] = {
    {RECORDER_START, true, true, handle_start},    {RECORDER_RECORD, true, false, handle_record},
    {RECORDER_REPORT, false, true, handle_report}, {RECORDER_CHECK, false, true, handle_check},
    {RECORDER_READ, false, true, handle_read},
};

// The first message, which is root's. False if the link should be closed.
static bool take_hello(Connection *link, Message *hello) {
    Author *session = &link->session;
    bool for_supervisor = wire_get_number(hello, 1), for_auditor = wire_get_number(hello, 1);
    link->role = for_supervisor ? LINK_SERVICE : for_auditor ? LINK_AUDITOR : LINK_CALLER;
    session->uid = (int64_t)wire_get_number(hello, UINT32_MAX);
    wire_copy_text(hello, session->user, sizeof session->user);
    wire_copy_text(hello, session->session, sizeof session->session);
    const char *refusal = wire_get_text(hello);
    if (hello->type != RECORDER_HELLO || !wire_finish(hello, &(Error){0}) || !audit_session_is_valid(session->session))
        return false;
    link->caller = author_for_caller(session->uid, session->user);
    link->caller->links += link->role != LINK_SERVICE;
    if (!refusal[0])
        return link->role == LINK_SERVICE || link->caller->links <= MOST_LINKS_PER_CALLER;
    AUTO_JSON *fields = json_pack("{ss so}", "request", "connect", "reason", json_from_text(refusal));
    author_record(link->caller, AUDIT_REFUSED, &(AuditSubject){session->uid, session->user}, fields);
    return false;
}

void requests_dispatch(Connection *link, Message *request) {
    if (!link->caller) {
        link->done = !take_hello(link, request);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        if (requests[i].type != request->type || requests[i].from_service != (link->role == LINK_SERVICE))
            continue;
        Error error = {0};
        if (!requests[i].handle(link, request, &error) && requests[i].answered)
            reply(link, &error);
        return;
    }
    link->done = true;
}

void requests_end(Connection *link) {
    author_settle(&link->session);
    if (link->running) {
        AuditSubject subject = subject_of(link, link->session.project);
        AUTO_JSON *fields = json_pack("{sn ss}", "status", "reason", "its supervisor died");
        author_record(&link->session, AUDIT_SESSION_END, &subject, fields);
    }
    if (link->caller)
        link->caller->links -= link->role != LINK_SERVICE;
    memory_release(&link->session.project);
}
