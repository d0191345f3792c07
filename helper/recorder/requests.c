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

enum { MAX_CONNECTIONS_PER_CALLER = 2048 };

// Anything but a JSON object within the limit makes the request malformed.
static json_t *get_fields(Message *request) {
    const char *text = wire_get_text(request);
    json_t *fields = NULL;
    if (strlen(text) <= AUDIT_LONGEST_FIELDS)
        fields = json_loads(text, 0, NULL);
    if (!json_is_object(fields))
        request->malformed = true;
    return fields;
}

// An event that `reporter` may not report, or that does not exist, makes the request malformed.
static AuditEvent get_event(Message *request, AuditReporter reporter) {
    AuditEvent event = audit_event_find(wire_get_text(request));
    if (audit_event_info(event)->reporter != reporter)
        request->malformed = true;
    return event;
}

// The user and the session are those that root named. No request can choose them.
static AuditSubject subject_of(const Connection *connection, const char *project) {
    return (AuditSubject){.uid = connection->caller->uid,
                          .user = connection->caller->user,
                          .session = connection->session.session,
                          .project = project};
}

static void reply(Connection *connection, const Error *failure) {
    // A peer that does not read its replies is dropped rather than waited for.
    if (!descriptor_wait(connection->fd, POLLOUT, 0)) {
        connection->done = true;
        return;
    }
    AUTO_MESSAGE Message message = {0};
    if (!wire_reply(connection->fd, &message, failure))
        connection->done = true;
}

// The journal, with the settings read afresh, so that a mistake in them stops a session from starting.
static Journal *journal_for_start(Error *error) {
    Journal *journal = signing_journal(error);
    if (!journal)
        return NULL;
    if (!signing_read_settings(error))
        return NULL;
    return journal;
}

static bool handle_start(Connection *connection, Message *request, Error *error) {
    char project[PATH_MAX];
    wire_copy_text(request, project, sizeof project);
    AUTO_JSON *fields = get_fields(request);
    const char *policy = wire_get_text(request);
    if (connection->running)
        request->malformed = true;
    if (!wire_finish(request, error))
        return false;
    Journal *journal = journal_for_start(error);
    if (!journal)
        return false;
    char hash[AUDIT_HASH_SIZE];
    audit_hash(policy, strlen(policy), hash);
    json_object_set_new(fields, "policy", json_string(hash));
    AUTO_FREE char *text = audit_fields_text(fields);
    AuditSubject subject = subject_of(connection, project);
    if (!journal_commit(journal, AUDIT_SESSION_START, &subject, text, error))
        return false;
    // The session waits for this reply, so it goes before the slower work of recording the policy's rules.
    reply(connection, NULL);
    connection->running = true;
    memory_release(&connection->session.project);
    connection->session.project = string_copy(project);
    policies_record(journal, &subject, hash, policy);
    signing_schedule();
    return true;
}

static bool handle_record(Connection *connection, Message *request, Error *error) {
    AuditEvent event = get_event(request, AUDIT_BY_SERVICE);
    bool of_session = wire_get_number(request, 1);
    char project[PATH_MAX];
    wire_copy_text(request, project, sizeof project);
    AUTO_JSON *fields = get_fields(request);
    // A start has a request of its own, which can fail.
    if (event == AUDIT_SESSION_START)
        request->malformed = true;
    if (!wire_finish(request, error))
        return false;
    if (event == AUDIT_SESSION_END) {
        // The summaries come first, so that the end is the session's last record.
        event_source_summarise(&connection->session);
        connection->running = false;
    }
    AuditSubject subject = subject_of(connection, project);
    if (!of_session) {
        subject.session = NULL;
        event_source_record(connection->caller, event, &subject, fields);
        return true;
    }
    // A session that an earlier recorder saw start.
    if (!connection->session.project)
        connection->session.project = string_copy(project);
    event_source_record(&connection->session, event, &subject, fields);
    return true;
}

static bool handle_report(Connection *connection, Message *request, Error *error) {
    AuditEvent event = get_event(request, AUDIT_BY_CALLER);
    const char *session = wire_get_text(request);
    char project[PATH_MAX];
    wire_copy_text(request, project, sizeof project);
    AUTO_JSON *fields = get_fields(request);
    if (!audit_session_is_valid(session))
        request->malformed = true;
    if (!wire_finish(request, error))
        return false;
    if (!signing_journal(error))
        return false;
    AuditSubject subject = subject_of(connection, project);
    subject.session = session;
    subject.reported = true;
    event_source_record(connection->caller, event, &subject, fields);
    reply(connection, NULL);
    return true;
}

static bool handle_check(Connection *connection, Message *request, Error *error) {
    if (!wire_finish(request, error))
        return false;
    Journal *journal = journal_for_start(error);
    if (!journal)
        return false;
    if (!journal_check(journal, error))
        return false;
    reply(connection, NULL);
    return true;
}

static bool handle_read(Connection *connection, Message *request, Error *error) {
    bool is_auditor = connection->role == ROLE_AUDITOR;
    // The request has no field for the uid, so a caller cannot ask for another's records.
    AUTO(audit_query_free) AuditQuery query = {.uid = is_auditor ? AUDIT_NO_USER : connection->caller->uid};
    audit_query_get(request, &query);
    if (!wire_finish(request, error))
        return false;
    Journal *journal = signing_journal(error);
    if (!journal)
        return false;
    if (query.selection == SELECT_ALL && !is_auditor)
        return error_set(error, "a bundle holds everyone's records, so only root and the group " AUDITORS_GROUP
                                " may export one; for your own records, run: sandvault audit log --json");
    connections_catch_up();
    bool is_started = reader_start(journal, connection->fd, connection->caller->uid, &query, error);
    // A child now has the connection, and answers on it.
    connection->done = is_started;
    signing_schedule();
    return is_started;
}

// All that may be asked. A handler that succeeds sends its own reply, if there is one.
static const struct {
    unsigned type;
    bool from_supervisor; // else from a caller or an auditor
    bool is_answered;
    bool (*handle)(Connection *connection, Message *request, Error *error);
} requests[] = {
    {RECORDER_START, .from_supervisor = true, .is_answered = true, .handle = handle_start},
    {RECORDER_RECORD, .from_supervisor = true, .is_answered = false, .handle = handle_record},
    {RECORDER_REPORT, .from_supervisor = false, .is_answered = true, .handle = handle_report},
    {RECORDER_CHECK, .from_supervisor = false, .is_answered = true, .handle = handle_check},
    {RECORDER_READ, .from_supervisor = false, .is_answered = true, .handle = handle_read},
};

static Role get_role(Message *hello) {
    bool for_supervisor = wire_get_number(hello, 1);
    bool for_auditor = wire_get_number(hello, 1);
    if (for_supervisor)
        return ROLE_SUPERVISOR;
    return for_auditor ? ROLE_AUDITOR : ROLE_CALLER;
}

// The first message, which is root's. False if the connection should be closed.
static bool take_hello(Connection *connection, Message *hello) {
    EventSource *session = &connection->session;
    connection->role = get_role(hello);
    session->uid = (int64_t)wire_get_number(hello, UINT32_MAX);
    wire_copy_text(hello, session->user, sizeof session->user);
    wire_copy_text(hello, session->session, sizeof session->session);
    const char *refusal = wire_get_text(hello);
    if (hello->type != RECORDER_HELLO || !audit_session_is_valid(session->session))
        return false;
    if (!wire_finish(hello, &(Error){0}))
        return false;
    connection->caller = event_source_for_caller(session->uid, session->user);
    // Counted even if it is about to be closed, since requests_end takes it off again.
    if (connection->role != ROLE_SUPERVISOR)
        connection->caller->connections++;
    if (refusal[0]) {
        // Root has turned this caller away, and has connected only to say so.
        AUTO_JSON *fields = json_pack("{ss so}", "request", "connect", "reason", json_from_text(refusal));
        AuditSubject subject = {.uid = session->uid, .user = session->user};
        event_source_record(connection->caller, AUDIT_REFUSED, &subject, fields);
        return false;
    }
    return connection->role == ROLE_SUPERVISOR || connection->caller->connections <= MAX_CONNECTIONS_PER_CALLER;
}

void requests_dispatch(Connection *connection, Message *request) {
    if (!connection->caller) {
        connection->done = !take_hello(connection, request);
        return;
    }
    bool from_supervisor = connection->role == ROLE_SUPERVISOR;
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        if (requests[i].type != request->type || requests[i].from_supervisor != from_supervisor)
            continue;
        Error error = {0};
        bool is_handled = requests[i].handle(connection, request, &error);
        if (!is_handled && requests[i].is_answered)
            reply(connection, &error);
        return;
    }
    connection->done = true;
}

void requests_end(Connection *connection) {
    event_source_summarise(&connection->session);
    if (connection->running) {
        AuditSubject subject = subject_of(connection, connection->session.project);
        AUTO_JSON *fields = json_pack("{sn ss}", "status", "reason", "its supervisor died");
        event_source_record(&connection->session, AUDIT_SESSION_END, &subject, fields);
    }
    if (connection->caller && connection->role != ROLE_SUPERVISOR)
        connection->caller->connections--;
    memory_release(&connection->session.project);
}
