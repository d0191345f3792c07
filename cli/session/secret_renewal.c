// Running a secret's command again while the session runs. The supervisor decides when, and how often.
#include <stdlib.h>

#include "cli/session/steps.h"
#include "lib/base/loop.h"

enum { POLL_MS = 10 };

struct Renewal {
    Session *session;
    const Secret *secret;
    ValueCommand command;
    Renewal *next;
};

// `value` is NULL after a failure.
static void send_outcome(const Session *session, const char *name, const char *value, const Error *failure) {
    AUTO_MESSAGE Message message = {.type = CALLER_SECRET_VALUE};
    wire_put_text(&message, name);
    wire_put_text(&message, value ? value : "");
    wire_put_text(&message, value ? "" : failure->message);
    // If the supervisor has gone, the loop learns of it next.
    wire_send(session->service.fd, &message, &(Error){0});
}

static void poll_command(void *context) {
    Renewal *renewal = context;
    AUTO_FREE char *value = NULL;
    Error error;
    if (value_command_poll(&renewal->command, &value, &error))
        send_outcome(renewal->session, renewal->secret->name, value, &error);
    else
        loop_after(POLL_MS, poll_command, renewal);
}

static Renewal *find_or_add_renewal(Session *session, const Secret *secret) {
    for (Renewal *each = session->secrets.renewals; each; each = each->next)
        if (each->secret == secret)
            return each;
    Renewal *added = memory_allocate(1, sizeof *added);
    *added = (Renewal){.session = session, .secret = secret, .next = session->secrets.renewals};
    session->secrets.renewals = added;
    return added;
}

// Only a command that gave this session its first value is ever run, and it comes from the CLI's own policy.
static bool start_renewal(Session *session, const char *name, Error *error) {
    const Secret *secret = policy_find_secret(&session->loaded.policy, name);
    if (!secret)
        return error_set(error, "the session has no such secret");
    Renewal *renewal = find_or_add_renewal(session, secret);
    if (renewal->command.pid != 0)
        return true;
    if (!value_command_start(&renewal->command, secret, error))
        return false;
    loop_after(POLL_MS, poll_command, renewal);
    return true;
}

void session_renew_secret(Session *session, Message *event) {
    const char *name = wire_get_text(event);
    Error error;
    if (!start_renewal(session, name, &error))
        send_outcome(session, name, NULL, &error);
}

void session_stop_renewals(SecretState *secrets) {
    while (secrets->renewals) {
        AUTO_FREE Renewal *renewal = secrets->renewals;
        secrets->renewals = renewal->next;
        loop_cancel(poll_command, renewal);
        value_command_free(&renewal->command);
    }
}
