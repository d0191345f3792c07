// Questions from a session: asked inside, answered outside.
#include <string.h>
#include <strings.h>

#include "cli/client/inside.h"
#include "cli/project/project.h"
#include "cli/ui/output.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/base/units.h"

// A session that ends meanwhile, or does not answer, has no questions.
static void add_questions(const Service *service, const SessionInfo *session, json_t *rows) {
    Error ignored = {0};
    AUTO_CLOSE int control = service_connect_session(service, session->id, &ignored);
    if (control < 0)
        return;
    if (!wire_send(control, &(Message){.type = CONTROL_APPROVALS}, &ignored))
        return;
    AUTO_MESSAGE Message reply = {0};
    if (!wire_await(control, &reply, clock_now_ms() + WIRE_STALL_MS, &ignored))
        return;
    while (wire_has_more(&reply)) {
        const char *id = wire_get_text(&reply);
        const char *kind = wire_get_text(&reply);
        const char *text = wire_get_text(&reply);
        json_int_t left_ms = (json_int_t)wire_get_number(&reply, INT64_MAX);
        json_array_append_new(rows, json_pack("{s:s, s:s, s:o, s:s, s:o, s:I}", "id", id, "session", session->id,
                                              "project", json_from_text(project_label(session->project)), "kind", kind,
                                              "text", json_from_text(text), "left_ms", left_ms));
    }
}

// Connects, and returns a row for each question of each of the caller's sessions. NULL on failure.
static json_t *list_questions(Service *service, Error *error) {
    if (!service_connect(service, error))
        return NULL;
    AUTO(session_list_free) SessionList sessions = {0};
    if (!service_list_sessions(service, &sessions, error))
        return NULL;
    json_t *rows = json_array();
    for (size_t i = 0; i < sessions.count; i++)
        add_questions(service, &sessions.items[i], rows);
    return rows;
}

// For the table: "left", in whole seconds, rounded up.
static void add_time_left(json_t *rows) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        uint64_t left_ms = (uint64_t)json_integer_at(row, "left_ms");
        AUTO_FREE char *left = units_format_duration(left_ms / 1000 * 1000 + 1000);
        json_object_set_new(row, "left", json_string(left));
    }
}

static int approvals(const Arguments *arguments, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    AUTO_JSON *rows = list_questions(&service, error);
    if (!rows)
        return COMMAND_FAILED;
    if (!arguments_has(arguments, "json"))
        add_time_left(rows);
    output_rows(arguments, rows, (const char *[]){"id", "session", "kind", "left", "text", NULL},
                "No question is waiting.");
    return 0;
}

static const json_t *find_question(const json_t *rows, const char *id, Error *error) {
    const json_t *found = NULL;
    size_t matches = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (strcasecmp(json_text_at(json_array_get(rows, i), "id"), id) == 0) {
            found = json_array_get(rows, i);
            matches++;
        }
    }
    if (matches == 1)
        return found;
    error_set(error, "you have %s waiting question '%s'; see: sandvault approvals", matches ? "more than one" : "no",
              id);
    return NULL;
}

// All of a session's questions have the same timeout, so the one with the most time left came last.
static const json_t *find_latest(const Service *service, const json_t *rows, Error *error) {
    AUTO_PLACE Place here = {0};
    if (!place_find(&service->projects, NULL, &here, error))
        return NULL;
    const json_t *found = NULL;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (strcmp(json_text_at(row, "project"), project_label(here.project)) != 0)
            continue;
        if (!found || json_integer_at(row, "left_ms") >= json_integer_at(found, "left_ms"))
            found = row;
    }
    if (!found)
        error_set(error, "no question is waiting in this project; see: sandvault approvals");
    return found;
}

static const json_t *choose_question(const Arguments *arguments, const Service *service, const json_t *rows,
                                     bool approves, Error *error) {
    const char *id = arguments_word(arguments, 0);
    if (id)
        return find_question(rows, id, error);
    const json_t *question = find_latest(service, rows, error);
    if (!question || !approves)
        return question;
    // With no ID, the person may not have seen the question that they are about to approve.
    if (!output_confirm(arguments, error, "Approve %s (%s): %s?", json_text_at(question, "id"),
                        json_text_at(question, "kind"), json_text_at(question, "text")))
        return NULL;
    return question;
}

// A `duration_ms` of 0 leaves it to the session how long a yes lasts.
static bool send_answer(const Service *service, const json_t *question, bool approves, uint64_t duration_ms,
                        Error *error) {
    AUTO_CLOSE int control = service_connect_session(service, json_text_at(question, "session"), error);
    if (control < 0)
        return false;
    AUTO_MESSAGE Message request = {.type = CONTROL_ANSWER};
    AUTO_MESSAGE Message reply = {0};
    wire_put_text(&request, json_text_at(question, "id"));
    wire_put_number(&request, approves);
    wire_put_number(&request, duration_ms);
    return wire_call(control, &request, &reply, error);
}

static int answer(const Arguments *arguments, bool approves, Error *error) {
    uint64_t duration_ms = 0;
    if (!arguments_duration(arguments, "for", &duration_ms, error))
        return COMMAND_FAILED;
    AUTO_SERVICE Service service = NO_SERVICE;
    AUTO_JSON *rows = list_questions(&service, error);
    if (!rows)
        return COMMAND_FAILED;
    const json_t *question = choose_question(arguments, &service, rows, approves, error);
    if (!question)
        return COMMAND_FAILED;
    if (!send_answer(&service, question, approves, duration_ms, error))
        return COMMAND_FAILED;
    const char *verdict = approves ? "Approved" : "Denied";
    const char *duration = arguments_value(arguments, "for");
    if (duration)
        output_line(stdout, COLOUR_NONE, "%s for %s: %s", verdict, duration, json_text_at(question, "text"));
    else
        output_line(stdout, COLOUR_NONE, "%s: %s", verdict, json_text_at(question, "text"));
    return 0;
}

static int approve(const Arguments *arguments, Error *error) {
    return answer(arguments, true, error);
}

static int deny(const Arguments *arguments, Error *error) {
    return answer(arguments, false, error);
}

// Either one host, with or without a reason, or a question in words.
static bool asks_one_thing(const StringList *hosts, const char *text) {
    if (hosts->count == 0)
        return text[0];
    return hosts->count == 1 && hosts->items[0][0];
}

static int ask(const Arguments *arguments, Error *error) {
    AUTO_LIST StringList hosts = {0};
    arguments_values(arguments, "allow", &hosts);
    AUTO_FREE char *text = list_join(&arguments->words, " ");
    if (!asks_one_thing(&hosts, text)) {
        error_set(error, "ask one thing: sandvault ask TEXT, or sandvault ask --allow HOST[:PORT] [REASON]");
        return COMMAND_FAILED;
    }
    AUTO_MESSAGE Message request = {.type = INSIDE_ASK};
    AUTO_MESSAGE Message reply = {0};
    wire_put_text(&request, text);
    wire_put_text(&request, hosts.count ? hosts.items[0] : "");
    if (!inside_call(&request, &reply, error))
        return COMMAND_FAILED;
    bool approved = wire_get_number(&reply, 1);
    const char *reason = wire_get_text(&reply);
    output_notice("%s%s", approved ? "approved" : "not approved: ", reason);
    return approved ? 0 : STATUS_NO;
}

static const Option approve_options[] = {
    {"for", 0, "TIME", "how long the yes lasts, such as 10m; by default a host's lasts for the session"},
    {0},
};
static const Option ask_options[] = {{"allow", 0, "HOST[:PORT]", "ask that this host be allowed"}, {0}};

const Command command_approvals = {
    .name = "approvals",
    .usage = "[--json]",
    .summary = "list the questions that your sessions are waiting on",
    .details = "A question of the kind `agent` is in the agent's own words, and a yes to it grants nothing.",
    .examples = "sandvault approvals\nsandvault approvals --json",
    .options = {json_options},
    .run = approvals,
};

const Command command_approve = {
    .name = "approve",
    .usage = "[ID] [--for TIME]",
    .summary = "say yes to a question",
    .details = "With no ID it shows the project's latest question, and asks first.",
    .examples = "sandvault approve c41f09\nsandvault approve c41f09 --for 10m",
    .options = {approve_options, yes_options},
    .maximum_words = 1,
    .run = approve,
};

const Command command_deny = {
    .name = "deny",
    .usage = "[ID]",
    .summary = "say no to a question",
    .details = "With no ID it is the project's latest question.",
    .examples = "sandvault deny c41f09",
    .maximum_words = 1,
    .run = deny,
};

const Command command_ask = {
    .name = "ask",
    .usage = "[--allow HOST[:PORT]] [TEXT]",
    .summary = "inside a sandbox: ask the person, and wait",
    .details = "It exits 0 if they approve, and 1 if they refuse or do not answer in time.",
    .examples = "sandvault ask 'May I drop the staging table?'\n"
                "sandvault ask --allow docs.example.com 'to read the API reference'",
    .options = {ask_options},
    .maximum_words = SIZE_MAX,
    .run = ask,
};
