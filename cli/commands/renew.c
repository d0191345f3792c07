// `renew`: starting a detached session's lease again.
#include "cli/project/running.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/units.h"

static int renew(const Arguments *arguments, Error *error) {
    SessionInfo session;
    AUTO_CLOSE int control = running_session_connect(arguments_word(arguments, 0), &session, error);
    if (control < 0)
        return COMMAND_FAILED;
    AUTO_MESSAGE Message reply = {0};
    if (!wire_call(control, &(Message){.type = CONTROL_RENEW}, &reply, error))
        return COMMAND_FAILED;
    AUTO_FREE char *lease = units_format_duration(wire_get_number(&reply, UINT64_MAX));
    output_line(stdout, COLOUR_NONE, "The lease of %s now runs out in %s.", session.id, lease);
    return 0;
}

const Command command_renew = {
    .name = "renew",
    .usage = "[ID]",
    .summary = "start a detached session's lease again",
    .details =
        "A detached session ends when its lease runs out: after limits.lease, or --lease, which is 24h unless set.",
    .examples = "sandvault renew\nsandvault renew 3f9c",
    .maximum_words = 1,
    .run = renew,
};
