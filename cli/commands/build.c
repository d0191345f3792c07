// `build`: a session that runs nothing, so that the project's account and home are made.
#include "cli/session/session.h"
#include "cli/ui/output.h"

static int build(const Arguments *arguments, Error *error) {
    AUTO_SESSION Session session = session_new(arguments);
    session.folder = arguments_word(arguments, 0);
    list_add(&session.launch.command, "true");
    int status = session_run(&session, error);
    if (status == 0 && !session.options.quiet)
        output_line(stdout, COLOUR_NONE, "The sandbox of %s is ready.", project_label(session.project.path));
    return status;
}

const Command command_build = {
    .name = "build",
    .alias = "b",
    .usage = "[OPTIONS] [DIR]",
    .summary = "make the project's account and home now",
    .details = "Every session does this when it has to.",
    .examples = "sandvault build\nsandvault build --clone https://github.com/acme/app",
    .options = {session_options, policy_options},
    .maximum_words = 1,
    .starts_session = true,
    .run = build,
};
