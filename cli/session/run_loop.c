// While the command runs: its streams, the caller's signals, and the supervisor's events.
#include <string.h>

#include "cli/session/session.h"
#include "cli/tty/relay.h"
#include "cli/tty/terminal.h"
#include "lib/base/clock.h"
#include "lib/base/loop.h"

void session_order(const Session *session, const Message *order) {
    // If the supervisor has gone, the loop hears of it next.
    wire_send(session->service.fd, order, &(Error){0});
}

static void forward_signal(int signal, void *context) {
    AUTO_MESSAGE Message order = {.type = CALLER_SIGNAL};
    wire_put_number(&order, (uint64_t)signal);
    session_order(context, &order);
}

static void take_ending(Session *session, Message *event) {
    outcome_get(event, &session->outcome);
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
    const char *id = wire_get_text(event), *kind = wire_get_text(event), *text = wire_get_text(event);
    const char *asker = strcmp(kind, "agent") == 0 ? "the agent" : "the session";
    AUTO_FREE char *alert = string_format("sandvault: %s asks (%s): %.200s", asker, id, text);
    AUTO_FREE char *notice = string_format("to answer, run `sandvault approve %s` or `sandvault deny %s` in another "
                                           "terminal; %s asks: %s",
                                           id, id, asker, text);
    terminal_alert(&session->relay.terminal, alert);
    relay_notice(&session->relay, notice);
}

// One that is not here comes from a later service, and is passed over.
static const struct {
    unsigned type;
    void (*take)(Session *session, Message *event);
} events[] = {
    {EVENT_ENDED, take_ending},      {EVENT_NOTICE, take_notice},     {EVENT_TOOL, take_tool_request},
    {EVENT_QUESTION, take_question}, {EVENT_OPEN, session_take_page}, {EVENT_TRAFFIC, take_traffic},
};

static void hear_supervisor(void *context) {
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
    loop_watch(session->service.fd, POLLIN, hear_supervisor, session);
    relay_begin(&session->relay, &session->launch.layout, &session->streams);
    loop_run();
    loop_reset();
    // The guard's last look must not wait for whoever reads the output.
    bool guarded = session_end_guard(session, error);
    return relay_end(&session->relay, guarded ? error : &(Error){0}) && guarded;
}
