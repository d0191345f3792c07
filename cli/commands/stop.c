// `stop`: ending a running session.
#include "cli/project/running.h"
#include "cli/ui/command.h"
#include "lib/base/descriptor.h"

static int stop(const Arguments *arguments, Error *error) {
    SessionInfo session;
    AUTO_CLOSE int control = running_session_connect(arguments_word(arguments, 0), &session, error);
    if (control < 0)
        return COMMAND_FAILED;
    if (!service_stop_session(control, error))
        return COMMAND_FAILED;
    return 0;
}

const Command command_stop = {
    .name = "stop",
    .usage = "[ID]",
    .summary = "end a session",
    .details = "Its processes get SIGTERM, and SIGKILL after the grace period. The start of an ID is enough.\n"
               "With no ID it is the latest session of this project.",
    .examples = "sandvault stop\nsandvault stop 3fa9",
    .maximum_words = 1,
    .run = stop,
};
