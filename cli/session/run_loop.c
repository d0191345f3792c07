// While the command runs: its streams, the caller's signals, our messages to the supervisor, and the supervisor's
// events.
#include <string.h>

#include "cli/session/steps.h"
#include "lib/base/clock.h"
#include "lib/base/loop.h"

static void tell_supervisor(const Session *session, const Message *message) {
    // If the supervisor has gone, the loop learns of it next.
    wire_send(session->service.fd, message, &(Error){0});
}

void session_send_masks(const Session *session, const Masks *masks) {
    AUTO_MESSAGE Message message = {.type = CALLER_MASK};
    masks_put(&message, masks);
    tell_supervisor(session, &message);
}

void session_send_failure(const Session *session, const Error *failure) {
    AUTO_MESSAGE Message message = {.type = CALLER_FAIL};
    wire_put_text(&message, failure->message);
    tell_supervisor(session, &message);
}

void session_send_signal(const Session *session, int signal) {
    AUTO_MESSAGE Message message = {.type = CALLER_SIGNAL};
    wire_put_number(&message, (uint64_t)signal);
    tell_supervisor(session, &message);
}

static void forward_signal(int signal, void *session) {
    session_send_signal(session, signal);
}

static void take_outcome(Session *session, Message *event) {
    outcome_get(event, &session->outcome);
    session->has_ended = true;
    loop_stop();
}

static void take_notice(Session *session, Message *event) {
    const char *text = wire_get_text(event);
    if (session->collector)
        session->collector->take_notice(text, session->collector_context);
    relay_notice(&session->relay, text);
}

static void take_tool_request(Session *session, Message *event) {
    if (session->take_tool_request)
        session->take_tool_request(session, event);
}

static void take_traffic(Session *session, Message *event) {
    json_decref(session->network);
    session->network = json_loads(wire_get_text(event), 0, NULL);
}

static void take_question(Session *session, Message *event) {
    const char *id = wire_get_text(event);
    const char *kind = wire_get_text(event);
    const char *text = wire_get_text(event);
    const char *asker = strcmp(kind, "agent") == 0 ? "the agent" : "the session";
    AUTO_FREE char *alert = string_format("sandvault: %s asks (%s): %.200s", asker, id, text);
    AUTO_FREE char *notice = string_format("to answer, run `sandvault approve %s` or `sandvault deny %s` in another "
                                           "terminal; %s asks: %s",
                                           id, id, asker, text);
    terminal_alert(&session->relay.terminal, alert);
    relay_notice(&session->relay, notice);
}

// An event that is not here comes from a later release of the service, and is passed over.
static const struct {
    unsigned type;
    void (*take)(Session *session, Message *event);
} events[] = {
    {EVENT_ENDED, take_outcome},
    {EVENT_NOTICE, take_notice},
    {EVENT_TOOL, take_tool_request},
    {EVENT_QUESTION, take_question},
    {EVENT_OPEN, session_open_page},
    {EVENT_TRAFFIC, take_traffic},
    {EVENT_SIMCTL, session_pass_simctl},
    {EVENT_MISSING, session_take_missing},
    {EVENT_SECRET_WANTED, session_renew_secret},
    {EVENT_GIT, session_pass_git_call},
};

static void on_event(void *context) {
    Session *session = context;
    AUTO_MESSAGE Message event = {0};
    if (!wire_receive(session->service.fd, &event, NO_DEADLINE, &(Error){0})) {
        session->outcome.reason = EXIT_REASON_FAILED;
        loop_stop();
        return;
    }
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (events[i].type == event.type)
            events[i].take(session, &event);
}

bool session_run_loop(Session *session, Error *error) {
    relay_catch_signals(forward_signal, session);
    loop_watch(session->service.fd, POLLIN, on_event, session);
    session->relay.feeds_log = session->options.detach;
    relay_begin(&session->relay, &session->launch.layout, &session->streams);
    session_catch_suspension(session);
    loop_run();
    session_close_channel(session, error);
    loop_reset();
    // The guard's last check comes first, so that it does not wait for whoever reads the output.
    if (!session_end_guard(session, error)) {
        relay_end(&session->relay, &(Error){0});
        return false;
    }
    return relay_end(&session->relay, error);
}
