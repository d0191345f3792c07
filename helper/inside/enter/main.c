// Usage: sandvault-enter AGENT_JSON own|any PROGRAM [ARGUMENT...]
// With "own" it runs the account's own copy of the program, installing that first if need be.
//
// Or: sandvault-enter LOGOUTS_JSON restore PROGRAM [ARGUMENT...]
// That puts the project's own logins back, and runs any program. cli/project/logouts.h describes the JSON.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "helper/inside/enter/enter.h"
#include "lib/base/process.h"
#include "lib/base/spawn.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/policy/agent.h"

typedef struct {
    const json_t *preset;
    StringList installer; // the preset's "install" command; may be empty
    char *program;
} Agent;

void enter_print(const char *message) {
    AUTO_FREE char *line = text_escape(message);
    fprintf(stderr, "sandvault: %s\n", line);
}

// By _exit, since LeakSanitizer cannot run inside, where tracing is refused.
static _Noreturn void fail(int status, const char *message) {
    enter_print(message);
    _exit(status);
}

static bool is_not_found(int code) {
    return code == ENOENT || code == ENOTDIR;
}

static bool refuse_without(const char *program, Error *error) {
    return error_set(error, "that needs %s; install it, and try again", program);
}

static bool run_installer(const StringList *command, const char *prefix, Error *error) {
    AUTO_LIST StringList variables = {0};
    variables_set(&variables, "NPM_CONFIG_PREFIX", prefix);
    Spawn spawn = spawn_new((const char *const *)command->items);
    spawn.variables = &variables;
    spawn.directory = "/"; // so that the project's own .npmrc is not read
    // The input and the output are the agent's, so the installer touches neither.
    spawn.fds[STDIN_FILENO] = SPAWN_NULL;
    spawn.fds[STDOUT_FILENO] = STDERR_FILENO;
    spawn.confirms_start = true;
    pid_t installer = spawn_start(&spawn, error);
    // A search that finds nothing ends in EACCES if a folder on PATH is closed to the account.
    if (installer < 0 && (is_not_found(error->code) || error->code == EACCES))
        return refuse_without(spawn.program, error);
    if (installer < 0)
        return error_wrap(error, "the installation failed");
    int status = process_wait(installer);
    if (status == STATUS_NOT_FOUND)
        return refuse_without(spawn.program, error);
    if (status != 0)
        return error_set(error, "the installation failed with status %d", status);
    return true;
}

// Sets the agent's program to the account's own copy, which it installs if there is none.
static bool find_own_copy(Agent *agent, const char *name, Error *error) {
    AUTO_FREE char *prefix = string_format("%s/.local", getenv("HOME"));
    agent->program = string_format("%s/bin/%s", prefix, name);
    if (access(agent->program, X_OK) == 0)
        return true;
    if (agent->installer.count == 0)
        return error_set(error, "the preset has no \"install\" command");
    AUTO_FREE char *words = text_quote_words(&agent->installer);
    AUTO_FREE char *notice = string_format("installing it in the sandbox: %s", words);
    enter_print(notice);
    if (!run_installer(&agent->installer, prefix, error))
        return false;
    if (access(agent->program, X_OK) != 0)
        return error_set(error, "the installation did not make %s", agent->program);
    return true;
}

// Writes the preset's settings and note, and lists its arguments. Each entry of "when" applies if its variable is set.
static void apply_preset(const json_t *preset, const char *name, StringList *arguments) {
    AUTO_JSON *expanded = expand_variables(preset);
    AUTO_JSON *for_now = json_object();
    agent_add_words(arguments, json_object_get(expanded, "arguments"));
    const char *variable = NULL;
    json_t *entry = NULL;
    json_object_foreach(json_object_get(expanded, "when"), variable, entry) {
        if (!getenv(variable))
            continue;
        agent_add_words(arguments, json_object_get(entry, "arguments"));
        json_object_update_recursive(for_now, json_object_get(entry, "settings"));
    }
    AUTO_LIST StringList carried = {0};
    agent_add_words(&carried, json_object_get(preset, "carried"));
    settings_apply(name, &carried, json_object_get(expanded, "settings"), for_now);
    const json_t *login = json_object_get(preset, "login");
    if (login)
        credentials_apply(login);
    const char *instructions = json_text_at(preset, "instructions");
    if (instructions[0])
        settings_add_note(instructions);
}

// An agent's subcommands take none of the preset's arguments. `word` may be NULL.
static bool is_subcommand(const json_t *preset, const char *word) {
    AUTO_LIST StringList subcommands = {0};
    agent_add_words(&subcommands, json_object_get(preset, "subcommands"));
    return word && list_contains(&subcommands, word);
}

// Says why the agent did not run, and exits as a shell would.
static void explain_failure(const Error *cause, void *context) {
    const Agent *agent = context;
    Error error = {0};
    if (!is_not_found(cause->code)) {
        error_set(&error, "cannot run %s", cause->message);
        fail(STATUS_NOT_EXECUTABLE, error.message);
    }
    AUTO_FREE char *how = text_quote_words(&agent->installer);
    if (agent->installer.count)
        error_set(&error,
                  "%s is not installed, or not on your PATH; install it with `%s`, or add --native-install to "
                  "install it in the sandbox alone",
                  agent->program, how);
    else
        error_set(&error, "%s is not installed, or not on your PATH", agent->program);
    fail(STATUS_NOT_FOUND, error.message);
}

static _Noreturn void become(Agent *agent, const char *const *words) {
    Spawn spawn = spawn_new(words);
    spawn.keeps_signals = true; // the guest has just reset them
    spawn.on_failure = explain_failure;
    spawn.context = agent;
    spawn_become(&spawn);
}

static _Noreturn void become_agent(Agent *agent, char **command) {
    AUTO_LIST StringList arguments = {0}, words = {0};
    apply_preset(agent->preset, command[0], &arguments);
    list_add(&words, agent->program);
    if (!is_subcommand(agent->preset, command[1]))
        list_extend(&words, &arguments);
    for (char **word = command + 1; *word; word++)
        list_add(&words, *word);
    become(agent, (const char *const *)words.items);
}

static _Noreturn void restore_and_become(Agent *agent, char **command) {
    const char *name = NULL;
    json_t *login = NULL;
    json_object_foreach((json_t *)agent->preset, name, login) {
        credentials_restore(login);
    }
    agent->program = command[0];
    become(agent, (const char *const *)command);
}

int main(int argc, char **argv) {
    static const char misuse[] = "sandvault-enter is for sandvault's own use";
    if (argc < 4 || !getenv("HOME"))
        fail(STATUS_REFUSED, misuse);
    Agent agent = {.preset = json_loads(argv[1], 0, NULL)};
    if (!agent.preset)
        fail(STATUS_REFUSED, misuse);
    agent_add_words(&agent.installer, json_object_get(agent.preset, "install"));
    char **command = argv + 3;
    if (strcmp(argv[2], "restore") == 0)
        restore_and_become(&agent, command);
    Error error = {0};
    if (strcmp(argv[2], "own") != 0)
        agent.program = command[0];
    else if (!find_own_copy(&agent, command[0], &error))
        fail(STATUS_REFUSED, error.message);
    become_agent(&agent, command);
}
