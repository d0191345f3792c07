#include "helper/supervisor/audit.h"

#include <errno.h>
#include <string.h>

#include "helper/supervisor/session_policy.h"
#include "helper/supervisor/supervisor.h"
#include "lib/audit/fields.h"
#include "lib/audit/redact.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/proto/recorder_protocol.h"

enum { RECORDER_TIMEOUT_MS = 15000, MIN_REDACTED_BYTES = 6 };

static int recorder = -1;
static bool started; // the session's start is in the log
static int64_t start_ms;

void audit_adopt_connection(int connection) {
    recorder = connection;
}

// The recorder takes different requests on a supervisor's connection and on a caller's.
static int ask_root_for_connection(bool for_supervisor, Error *error) {
    AUTO_MESSAGE Message request = {.type = MONITOR_RECORDER_CONNECT};
    AUTO_MESSAGE Message reply = {0};
    wire_put_number(&request, for_supervisor);
    if (!supervisor_ask_root(&request, &reply, error))
        return -1;
    return wire_take_descriptor(&reply);
}

bool audit_connect_caller(Message *request, Message *reply, Error *error) {
    if (!wire_finish(request, error))
        return false;
    AUTO_CLOSE int connection = ask_root_for_connection(false, error);
    if (connection < 0)
        return false;
    wire_put_descriptor(reply, connection);
    return true;
}

static bool try_delivery(const Message *message, Error *error) {
    if (!wire_send(recorder, message, error))
        return false;
    // Only a start has a reply.
    if (message->type != RECORDER_START)
        return true;
    AUTO_MESSAGE Message reply = {0};
    return wire_await(recorder, &reply, clock_now_ms() + RECORDER_TIMEOUT_MS, error);
}

// Tries again on a new connection, since the recorder may have been replaced after the old one was made.
static bool deliver(const Message *message, Error *error) {
    if (try_delivery(message, error))
        return true;
    descriptor_close(&recorder);
    recorder = ask_root_for_connection(true, error);
    if (recorder < 0)
        return false;
    return try_delivery(message, error);
}

static const char *project_path(void) {
    return supervisor.plan.project ? supervisor.plan.project : "";
}

static void record(AuditEvent event, const char *project, json_t *fields) {
    AUTO_JSON *owned = fields;
    AUTO_FREE char *text = audit_fields_text(owned);
    AUTO_MESSAGE Message message = {.type = RECORDER_RECORD};
    wire_put_text(&message, audit_event_name(event));
    wire_put_number(&message, started);
    wire_put_text(&message, project);
    wire_put_text(&message, text);
    Error error = {0};
    if (deliver(&message, &error))
        return;
    static bool warned;
    if (warned || !supervisor.running)
        return;
    warned = true;
    supervisor_notice("warning: the audit log is missing some of this session's records: %s", error.message);
}

void audit_record(AuditEvent event, json_t *fields) {
    record(event, project_path(), fields);
}

// The recorder redacts what looks like a secret. The session's own secrets are redacted here, whatever they look like.
static json_t *command_without_secrets(const StringList *command) {
    const SecretList *secrets = &session_policy()->secrets;
    json_t *words = json_from_list(command);
    for (size_t i = 0; i < secrets->count; i++) {
        const char *value = session_secret_value(&secrets->items[i]);
        if (!value || strlen(value) < MIN_REDACTED_BYTES)
            continue;
        for (size_t word = 0; word < command->count; word++)
            redact_value(json_array_get(words, word), value);
    }
    return words;
}

bool audit_take_program(Message *report, Message *reply, Error *error) {
    const char *program = wire_get_text(report);
    AUTO_LIST StringList command = {0};
    wire_get_list(report, &command);
    audit_record(AUDIT_PROGRAM_RUN, json_pack("{so so}", "program", json_from_text(program), "command",
                                              command_without_secrets(&command)));
    return wire_finish(report, error);
}

bool audit_start_session(Error *error) {
    AUTO_JSON *fields = json_pack("{ss so}", "account", supervisor.project.account, "command",
                                  command_without_secrets(&supervisor.launch.command));
    AUTO_FREE char *text = audit_fields_text(fields);
    AUTO_FREE char *policy = policy_to_text(&supervisor.policy);
    AUTO_MESSAGE Message message = {.type = RECORDER_START};
    wire_put_text(&message, project_path());
    wire_put_text(&message, text);
    wire_put_text(&message, policy);
    start_ms = clock_now_ms();
    started = deliver(&message, error);
    if (!started)
        error_set(error, "no session can start, because the audit log cannot be written: %s", error->message);
    return started;
}

void audit_end_session(int status, const char *reason, json_t *usage) {
    json_t *fields = json_pack("{si ss* sI}", "status", status, "reason", reason, "duration_ms",
                               (json_int_t)(clock_now_ms() - start_ms));
    json_object_update_new(fields, usage);
    audit_record(AUDIT_SESSION_END, fields);
}

void audit_project_removed(const Project *project) {
    record(AUDIT_PROJECT_REMOVED, project->path, json_pack("{ss}", "account", project->account));
}

void audit_refusal(unsigned request, const Error *error) {
    static const struct {
        unsigned type;
        const char *name;
    } names[] = {
        {REQUEST_PROJECT_OPEN, "project open"},     {REQUEST_PROJECT_CLOSE, "project remove"},
        {REQUEST_PROJECT_REMOVE, "project remove"}, {REQUEST_SESSION_CONNECT, "session connect"},
        {REQUEST_SESSION_START, "session start"},   {REQUEST_POLICY_CHECK, "session start"},
        {REQUEST_SESSION_TERMS, "session start"},   {REQUEST_SECRET_SET, "secret set"},
    };
    // ENOTSUP says what the host cannot do, which is no refusal of the caller.
    for (size_t i = 0; error->code != ENOTSUP && i < COUNT_OF(names); i++)
        if (names[i].type == request)
            audit_record(AUDIT_REFUSED,
                         json_pack("{ss so}", "request", names[i].name, "reason", json_from_text(error->message)));
}
