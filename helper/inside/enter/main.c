// Usage: sandvault-enter AGENT_JSON own|any PROGRAM [ARGUMENT...]
// With "own" it runs the account's own copy of the program, installing that first if need be.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "helper/inside/enter/enter.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/policy/agent.h"

void enter_warn(const Error *failure) {
    AUTO_FREE char *line = text_escape(failure->message);
    fprintf(stderr, "sandvault: %s\n", line);
}

static bool install(const StringList *command, const char *prefix, const char *program, Error *error) {
    if (command->count == 0)
        return error_set(error, "the preset has no \"install\" command");
    AUTO_FREE char *words = text_quote_words(command);
    error_set(error, "installing it in the sandbox: %s", words);
    enter_warn(error);
    pid_t pid = fork();
    if (pid == 0) {
        // The project's own .npmrc has no say, and the agent's streams are left as they are.
        if (setenv("NPM_CONFIG_PREFIX", prefix, 1) == 0 && chdir("/") == 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0 &&
            dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0)
            execvp(command->items[0], command->items);
        _exit(STATUS_NOT_FOUND);
    }
    int status = pid < 0 ? STATUS_REFUSED : process_wait(pid);
    if (status == STATUS_NOT_FOUND)
        return error_set(error, "that needs %s; install it, and try again", command->items[0]);
    if (status != 0)
        return error_set(error, "the installation failed with status %d", status);
    return access(program, X_OK) == 0 || error_set(error, "the installation did not make %s", program);
}

static void prepare(const json_t *agent, const char *program, StringList *words) {
    AUTO_JSON *filled = template_fill(agent), *for_now = json_object();
    agent_add_words(words, json_object_get(filled, "arguments"));
    const char *variable = NULL;
    json_t *each = NULL;
    json_object_foreach(json_object_get(filled, "when"), variable, each) {
        if (!getenv(variable))
            continue;
        agent_add_words(words, json_object_get(each, "arguments"));
        json_object_update_recursive(for_now, json_object_get(each, "settings"));
    }
    settings_apply(program, json_object_get(filled, "settings"), for_now);
    if (json_text_at(agent, "instructions")[0])
        settings_add_note(json_text_at(agent, "instructions"));
}

static int enter(const json_t *agent, bool own, char **command, Error *error) {
    AUTO_LIST StringList installer = {0}, arguments = {0}, subcommands = {0}, words = {0};
    AUTO_FREE char *prefix = string_format("%s/.local", getenv("HOME"));
    AUTO_FREE char *program = own ? string_format("%s/bin/%s", prefix, command[0]) : string_copy(command[0]);
    agent_add_words(&installer, json_object_get(agent, "install"));
    if (own && access(program, X_OK) != 0 && !install(&installer, prefix, program, error))
        return STATUS_REFUSED;
    list_add(&words, program);
    prepare(agent, command[0], &arguments);
    agent_add_words(&subcommands, json_object_get(agent, "subcommands"));
    if (!command[1] || !list_contains(&subcommands, command[1]))
        list_extend(&words, &arguments);
    for (char **word = command + 1; *word; word++)
        list_add(&words, *word);
    execvp(program, words.items);
    if (errno != ENOENT && errno != ENOTDIR) {
        error_errno(error, "cannot run %s", program);
        return STATUS_NOT_EXECUTABLE;
    }
    AUTO_FREE char *how = text_quote_words(&installer);
    if (installer.count)
        error_set(error,
                  "%s is not installed, or not on your PATH; install it with `%s`, or add --native-install to "
                  "install it in the sandbox alone",
                  program, how);
    else
        error_set(error, "%s is not installed, or not on your PATH", program);
    return STATUS_NOT_FOUND;
}

int main(int argc, char **argv) {
    AUTO_JSON *agent = argc > 3 && getenv("HOME") ? json_loads(argv[1], 0, NULL) : NULL;
    Error error = {.message = "sandvault-enter is for sandvault's own use"};
    int status = agent ? enter(agent, strcmp(argv[2], "own") == 0, argv + 3, &error) : STATUS_REFUSED;
    enter_warn(&error);
    // LeakSanitizer cannot run inside, where tracing is refused.
    _exit(status);
}
