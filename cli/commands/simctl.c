// The hidden commands behind `xcrun simctl` in a macOS session: one that runs inside, and one that runs outside.
#include "cli/project/name.h"
#include "cli/simulator/bridge.h"
#include "cli/ui/command.h"
#include "lib/base/spawn.h"

static int call(const Arguments *arguments, Error *error) {
    int status = simctl_call(&arguments->rest, error);
    return status < 0 ? COMMAND_FAILED : status;
}

static int serve(const Arguments *arguments, Error *error) {
    const char *session = arguments_word(arguments, 0);
    // It names a folder, which is removed at the end.
    if (!name_is_plain(session)) {
        error_set(error, "'%s' is not a session's ID", session);
        return COMMAND_FAILED;
    }
    if (!bridge_serve(SPAWN_CHANNEL, session, error))
        return COMMAND_FAILED;
    return 0;
}

const Command command_simctl = {
    .name = "simctl",
    .usage = "-- COMMAND...",
    .summary = "inside a sandbox with the ios preset: use the iOS Simulator",
    .details = "`xcrun simctl` starts it for you.",
    .examples = "sandvault simctl -- list devices",
    .takes_rest = true,
    .first_word_starts_rest = true,
    .is_local = true,
    .is_hidden = true,
    .run = call,
};

const Command command_simctl_bridge = {
    .name = "simctl-bridge",
    .usage = "SESSION",
    .summary = "run simctl for a session",
    .details = "A session with the ios preset starts it for you.",
    .examples = "sandvault shell --preset ios",
    .minimum_words = 1,
    .maximum_words = 1,
    .is_local = true,
    .is_hidden = true,
    .run = serve,
};
