#include "cli/project/running.h"
#include "cli/ui/command.h"
#include "lib/base/descriptor.h"

static int stop(const Arguments *arguments, Error *error) {
    SessionInfo session;
    AUTO_CLOSE int control = running_session_connect(arguments_word(arguments, 0), &session, error);
    return control >= 0 && service_stop_session(control, error) ? 0 : COMMAND_FAILED;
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
