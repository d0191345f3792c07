// `shell` and `run`: a session for a person, and one for a script.
#include <unistd.h>

#include "cli/session/session.h"
#include "cli/tools/call.h"

// With --json even a wrong command line is answered in JSON.
static int misused(const Arguments *arguments, Error *error) {
    if (arguments_has(arguments, "json"))
        return answer_misuse(arguments, error);
    return COMMAND_FAILED;
}

static int run_for_answer(Session *session, Error *error) {
    if (arguments_has(session->arguments, "detach")) {
        error_set(error, "--json waits for the end, so it cannot go with --detach");
        return answer_misuse(session->arguments, error);
    }
    AUTO_ANSWER Answer answer = answer_new(session->arguments);
    answer_run(&answer, session);
    return answer_print(&answer);
}

// `shell -- exit 3` is a habit from sv, which gives the words to a shell. They stay words here, and are not expanded.
static void run_builtin_by_shell(Launch *launch) {
    AUTO_LIST StringList builtins = {0};
    list_split(&builtins,
               ". : alias builtin cd command declare eval exec exit export hash readonly set source trap type typeset "
               "ulimit umask unalias unset wait",
               ' ');
    if (!list_contains(&builtins, launch->command.items[0]))
        return;
    const char *shell = access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
    const char *const words[] = {shell, "-c", "\"$@\"", shell};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        list_add(&launch->entry, words[i]);
}

static int start(const Arguments *arguments, bool for_person, Error *error) {
    AUTO_SESSION Session session = session_new(arguments);
    session.for_person = for_person;
    session.take_tool_request = tools_take_request;
    session.folder = arguments_word(arguments, 0);
    list_extend(&session.launch.command, &arguments->rest);
    session.is_shell = arguments->rest.count == 0 && for_person;
    if (session.is_shell)
        list_add(&session.launch.command, session_shell());
    if (session.launch.command.count == 0) {
        error_set(error, "there is no command to run; usage: sandvault run [OPTIONS] [--] CMD...");
        return misused(arguments, error);
    }
    if (for_person)
        run_builtin_by_shell(&session.launch);
    if (arguments_has(arguments, "json"))
        return run_for_answer(&session, error);
    return session_run(&session, error);
}

static int shell(const Arguments *arguments, Error *error) {
    return start(arguments, true, error);
}

static int run(const Arguments *arguments, Error *error) {
    return start(arguments, false, error);
}

const Command command_shell = {
    .name = "shell",
    .alias = "s",
    .usage = "[OPTIONS] [DIR] [-- CMD...]",
    .summary = "open a shell in the project's sandbox",
    .details = "It runs as the project's own account, in the real project folder. Your other files are out of reach.",
    .examples = "sandvault shell\nsandvault shell ~/code/app --read ~/notes\nsandvault shell -- vim README.md",
    .options = {session_options, policy_options},
    .maximum_words = 1,
    .takes_rest = true,
    .starts_session = true,
    .run = shell,
};

const Command command_run = {
    .name = "run",
    .usage = "[OPTIONS] [--] CMD...",
    .summary = "run one command in the project's sandbox, for scripts",
    .details = "It adds nothing to standard output, or with --json prints one JSON answer there.\n"
               "Options end at the command's first word.\n"
               "The exit status is the command's own, or 124 for a time limit, 125 when sandvault fails or refuses,\n"
               "126 and 127 as in a shell, and 128+n for a signal.",
    .examples = "sandvault run -- make test\nsandvault run --read-only --timeout 30s grep -rn main .",
    .options = {session_options, policy_options, json_options, answer_options},
    .takes_rest = true,
    .first_word_starts_rest = true,
    .starts_session = true,
    .misused = misused,
    .run = run,
};
