#include "cli/commands/agents.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/policy/preset.h"
#include "cli/session/session.h"
#include "cli/tools/call.h"
#include "lib/base/layout.h"
#include "lib/policy/agent.h"

// One argument of a program may have 128K on Linux.
enum { AGENT_MAX_BYTES = 100 << 10 };

static void add_folders(Session *session, const json_t *agent, const char *program) {
    AUTO_LIST StringList folders = {0};
    agent_add_words(&folders, json_object_get(agent, "folders"));
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *folder = policy_path_absolute(folders.items[i]),
                       *path = string_format("%s/%s", folder, program);
        if (access(path, X_OK) == 0)
            list_add(&session->program_folders, folder);
    }
}

static bool choose_command(Session *session, Error *error) {
    const RuleList *members = &session->loaded.policy.agent;
    AUTO_JSON *agent = json_object();
    for (size_t i = 0; i < members->count; i++)
        json_object_set(agent, members->items[i].text, members->items[i].value);
    const char *program = json_text_at(agent, "program");
    AUTO_FREE char *text = json_dumps(agent, JSON_COMPACT);
    if (!program[0])
        return error_set(error, "the preset %s has no agent.program, or is not trusted", session->preset);
    if (strlen(text) > AGENT_MAX_BYTES)
        return error_set(error, "the preset %s has over 100K in \"agent\"; put large files among your dotfiles",
                         session->preset);
    add_folders(session, agent, program);
    list_add(&session->launch.entry, LAYOUT_PROGRAMS "/sandvault-enter");
    list_add(&session->launch.entry, text);
    list_add(&session->launch.entry, arguments_has(session->arguments, "native-install") ? "own" : "any");
    list_add(&session->launch.command, program);
    list_extend(&session->launch.command, &session->arguments->rest);
    return true;
}

// What people type for the agent itself is the usual slip.
static int refuse_misuse(const Arguments *arguments, Error *error) {
    error_set(error, "%s (what is meant for the agent goes after --, as in: sandvault %s -- ARGS)", error->message,
              arguments->command->name);
    return COMMAND_FAILED;
}

static int run_agent(const Arguments *arguments, Error *error) {
    const char *folder = arguments_word(arguments, 0);
    if (folder && access(folder, F_OK) != 0) {
        error_errno(error, "cannot find the folder '%s'", folder);
        return refuse_misuse(arguments, error);
    }
    AUTO_SESSION Session session = session_new(arguments);
    session.for_person = true;
    session.folder = folder;
    session.preset = arguments->command->name;
    session.adjust = choose_command;
    session.take_tool_request = tools_take_request;
    return session_run(&session, error);
}

static const Option agent_options[] = {
    {"native-install", 'N', NULL, "install the agent in the sandbox's home if it is not there, and run that copy"},
    {0},
};

#define AGENT(word, short_form, title, more_examples)                                                                  \
    {                                                                                                                  \
        .name = (word), .alias = (short_form), .usage = "[OPTIONS] [DIR] [-- ARGS...]",                                \
        .summary = "run " title " in the project's sandbox",                                                           \
        .details = "Its permission prompts are off. A key in your environment, or a stored secret, is brokered:\n"     \
                   "the agent holds only a placeholder. `sandvault undo` takes back what it did to the project.",      \
        .examples =                                                                                                    \
            "sandvault " word "\nsandvault " word " ~/code/app --detach\nsandvault " word " -- " more_examples,        \
        .options = {session_options, policy_options, agent_options}, .maximum_words = 1, .takes_rest = true,           \
        .starts_session = true, .run = run_agent, .misused = refuse_misuse,                                            \
    }

const Command command_claude = AGENT("claude", "cl", "Claude Code", "-p 'fix the tests'");
const Command command_codex = AGENT("codex", "co", "Codex", "exec 'fix the tests'");
const Command command_gemini = AGENT("gemini", "g", "Gemini CLI", "-p 'fix the tests'");
const Command command_opencode = AGENT("opencode", "o", "opencode", "run 'fix the tests'");
const Command command_pi = AGENT("pi", "p", "pi", "-p 'fix the tests'");

const Command *agent_find_command(const char *name) {
    static Command command = AGENT("NAME", NULL, "this agent", "--help");
    static char lasting_name[NAME_MAX];
    AUTO_POLICY_FILE PolicyFile file = {0};
    AUTO_LIST StringList names = {0};
    preset_names(&names);
    // One that cannot be read is taken for an agent, so that running it says what is wrong.
    if (!list_contains(&names, name) ||
        (preset_read(name, NULL, &file, &(Error){0}) && !json_object_get(file.source.document, "agent")))
        return NULL;
    snprintf(lasting_name, sizeof lasting_name, "%s", name);
    command.name = lasting_name;
    return &command;
}
