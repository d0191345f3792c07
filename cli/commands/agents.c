#include "cli/commands/agents.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/policy/preset.h"
#include "cli/tools/call.h"
#include "lib/base/layout.h"
#include "lib/base/text.h"
#include "lib/policy/agent.h"

// The preset's `agent` goes to sandvault-enter as one argument, which may have 128K on Linux.
enum { MAX_AGENT_BYTES = 100 << 10 };

// Of the folders where the preset says that the agent is usually installed, those that hold it go on PATH.
static void add_folders(Session *session, const json_t *agent, const char *program) {
    AUTO_LIST StringList folders = {0};
    agent_add_words(&folders, json_object_get(agent, "folders"));
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *folder = caller_make_absolute(folders.items[i]);
        AUTO_FREE char *path = string_format("%s/%s", folder, program);
        if (access(path, X_OK) == 0)
            list_add(&session->program_folders, folder);
    }
}

// The caller's files of settings that are merged into the agent's own, which also hold its state.
static json_t *list_merged_files(const RuleList *carried) {
    AUTO_LIST StringList paths = {0};
    for (size_t i = 0; i < carried->count; i++)
        if (json_is_true_at(carried->items[i].value, "merge"))
            carry_list_paths(carried->items[i].value, &paths);
    return json_from_list(&paths);
}

bool agent_set_command(Session *session, Error *error) {
    const RuleList *members = &session->loaded.policy.agent;
    AUTO_JSON *agent = json_object();
    for (size_t i = 0; i < members->count; i++)
        json_object_set(agent, members->items[i].text, members->items[i].value);
    json_object_set_new(agent, "carried", list_merged_files(&session->loaded.policy.carry));
    const char *program = json_text_at(agent, "program");
    AUTO_FREE char *text = json_dumps(agent, JSON_COMPACT);
    if (!program[0])
        return error_set(error, "the preset %s has no agent.program, or is not trusted", session->preset);
    if (strlen(text) > MAX_AGENT_BYTES)
        return error_set(error, "the preset %s has over 100K in \"agent\"; put large files among your dotfiles",
                         session->preset);
    add_folders(session, agent, program);
    list_add(&session->launch.entry, LAYOUT_PROGRAMS "/sandvault-enter");
    list_add(&session->launch.entry, text);
    list_add(&session->launch.entry, session->options.native_install ? "own" : "any");
    list_add(&session->launch.command, program);
    return true;
}

bool agent_ask_for_login(const Session *session, LoginPurpose purpose, Error *error) {
    AUTO_MESSAGE Message request = {.type = REQUEST_LOGIN_CHOOSE};
    wire_put_text(&request, session->preset);
    wire_put_number(&request, purpose);
    return service_call(&session->service, &request, NULL, error);
}

static bool choose_command(Session *session, Error *error) {
    if (!agent_set_command(session, error))
        return false;
    list_extend(&session->launch.command, &session->arguments->rest);
    if (!rules_find(&session->loaded.policy.agent, "login"))
        return true;
    return agent_ask_for_login(session, LOGIN_TO_USE, error);
}

// The agent may have an option of the same name as one of ours, such as Claude Code's -c.
static int refuse_misuse(const Arguments *arguments, Error *error) {
    error_set(error, "%s (what is meant for the agent goes after --, as in: sandvault %s -- ARGS)", error->message,
              arguments->command->name);
    return COMMAND_FAILED;
}

// A path that leads nowhere counts too, or a slip in it would start the agent in another project, with that as its
// prompt. A word such as /review is one of the agent's commands.
static bool names_folder(const char *word) {
    struct stat status;
    if (stat(word, &status) == 0 && S_ISDIR(status.st_mode))
        return true;
    if (strpbrk(word, " \t\n"))
        return false;
    return text_starts_with(word, "./") || text_starts_with(word, "../") || (word[0] == '/' && strchr(word + 1, '/'));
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

const Option agent_options[] = {
    {"native-install", 'N', NULL, "install the agent in the sandbox's home if it is not there, and run that copy"},
    {0},
};

#define AGENT(word, short_form, title, more_examples)                                                                  \
    {                                                                                                                  \
        .name = (word), .alias = (short_form), .usage = "[OPTIONS] [DIR] [ARGS...]",                                   \
        .summary = "run " title " in the project's sandbox",                                                           \
        .details =                                                                                                     \
            "Its permission prompts are off. A key in your environment, a stored secret or a login is brokered:\n"     \
            "the agent holds only a placeholder. `sandvault undo` takes back what it did to the project.\n"            \
            "Any option that is not listed here is the agent's, as is all that follows --.",                           \
        .examples = "sandvault " word "\nsandvault " word " ~/code/app --detach\nsandvault " word " " more_examples,   \
        .options = {session_options, policy_options, agent_options}, .maximum_words = 1, .takes_rest = true,           \
        .takes_word = names_folder, .starts_session = true, .run = run_agent, .misused = refuse_misuse,                \
    }

const Command command_claude = AGENT("claude", "cl", "Claude Code", "-p 'fix the tests'");
const Command command_codex = AGENT("codex", "co", "Codex", "exec 'fix the tests'");
const Command command_gemini = AGENT("gemini", "g", "Gemini CLI", "-p 'fix the tests'");
const Command command_opencode = AGENT("opencode", "o", "opencode", "run 'fix the tests'");
const Command command_pi = AGENT("pi", "p", "pi", "-p 'fix the tests'");

static bool is_agent_preset(const char *name) {
    AUTO_LIST StringList names = {0};
    preset_names(&names);
    if (!list_contains(&names, name))
        return false;
    AUTO_POLICY_FILE PolicyFile file = {0};
    // One that cannot be read is taken for an agent, so that running it says what is wrong.
    if (!preset_read(name, NULL, &file, &(Error){0}))
        return true;
    return json_object_get(file.source.document, "agent") != NULL;
}

const Command *agent_find_command(const char *name) {
    static Command command = AGENT("NAME", NULL, "this agent", "-- --help");
    static char command_name[NAME_MAX];
    if (!is_agent_preset(name))
        return NULL;
    snprintf(command_name, sizeof command_name, "%s", name);
    command.name = command_name;
    return &command;
}
