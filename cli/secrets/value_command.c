#include "cli/secrets/value_command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/programs.h"
#include "cli/secrets/value_text.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/process.h"
#include "lib/base/prompt.h"
#include "lib/base/text.h"
#include "lib/policy/command.h"
#include "lib/policy/request.h"

enum {
    PROMPTING_LIMIT_SECONDS = 120,
    SILENT_LIMIT_SECONDS = 30,
    MAX_OUTPUT_BYTES = 64 << 10,
    CHUNK_BYTES = 4096,
    POLL_MS = 20,
    NO_TERMINAL = -1,
};

// No shell is there to expand "~/".
static void list_words(const Secret *secret, StringList *words) {
    AUTO_LIST StringList written = {0};
    command_setting_words(&secret->command, &written);
    for (size_t i = 0; i < written.count; i++) {
        const char *word = written.items[i];
        list_adopt(words, text_starts_with(word, "~/") ? caller_make_absolute(word) : string_copy(word));
    }
}

// An argument may name a script, or a file of settings. The program starts in "/", so a relative path does too.
static bool check_arguments(const StringList *words, Error *error) {
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        if (!program_check_command(word, error))
            return false;
        AUTO_FREE char *from_root = string_format("/%s", word);
        if (!program_check_command(from_root, error))
            return false;
    }
    return true;
}

static bool explain_failure_to_start(const char *program, Error *error) {
    if (error->code == ENOENT)
        return error_set(error, "%s was not found; install it, or put it on your PATH", program);
    return false;
}

// What it writes to standard error goes to the terminal or nowhere, since ours may lead to a log.
static bool start(ValueCommand *command, const Secret *secret, int terminal, Error *error) {
    AUTO_LIST StringList words = {0};
    list_words(secret, &words);
    if (words.count == 0)
        return error_set(error, "it has no command");
    if (!check_arguments(&words, error))
        return false;
    int ends[2];
    if (!descriptor_pipe(ends))
        return error_errno(error, "cannot make a pipe");
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    if (!descriptor_set_nonblocking(reader))
        return error_errno(error, "cannot set up a pipe");
    bool may_prompt = terminal != NO_TERMINAL;
    AUTO_LIST StringList variables = {0};
    // GnuPG's agent would open the terminal by this name, and read keys that are meant for the session.
    if (!may_prompt)
        variables_set(&variables, "GPG_TTY", "");
    // With no other credential, the aws command would wait for an instance's metadata service.
    if (secret_signs_for_aws(secret) && !getenv("AWS_EC2_METADATA_DISABLED"))
        variables_set(&variables, "AWS_EC2_METADATA_DISABLED", "true");
    Spawn spawn = spawn_new((const char *const *)words.items);
    spawn.variables = &variables;
    spawn.fds[STDIN_FILENO] = may_prompt ? terminal : SPAWN_NULL;
    spawn.fds[STDOUT_FILENO] = writer;
    spawn.fds[STDERR_FILENO] = may_prompt ? terminal : SPAWN_NULL;
    spawn.new_session = !may_prompt;
    spawn.confirms_start = true;
    pid_t pid = program_start(&spawn, error);
    if (pid < 0)
        return explain_failure_to_start(words.items[0], error);
    int limit_seconds = may_prompt ? PROMPTING_LIMIT_SECONDS : SILENT_LIMIT_SECONDS;
    *command = (ValueCommand){
        .pid = pid,
        .output = descriptor_take(&reader),
        .has_own_group = spawn.new_session,
        .limit_seconds = limit_seconds,
        .deadline = clock_now_ms() + (int64_t)limit_seconds * 1000,
        .program = string_copy(path_name(words.items[0])),
    };
    return true;
}

bool value_command_start(ValueCommand *command, const Secret *secret, Error *error) {
    return start(command, secret, NO_TERMINAL, error);
}

// Reads what has come, up to a little past the limit. The pipe is closed at its end.
static void read_output(ValueCommand *command) {
    while (command->output >= 0 && command->printed.length <= MAX_OUTPUT_BYTES) {
        ssize_t count = read(command->output, buffer_reserve(&command->printed, CHUNK_BYTES), CHUNK_BYTES);
        if (count < 0)
            return;
        buffer_commit(&command->printed, (size_t)count);
        if (count == 0)
            descriptor_close(&command->output);
    }
}

static bool check_end(const ValueCommand *command, int status, Error *error) {
    if (command->printed.length > MAX_OUTPUT_BYTES)
        return error_set(error, "%s printed over %d bytes", command->program, MAX_OUTPUT_BYTES);
    if (command->pid != 0)
        return error_set(error, "%s did not end within %d seconds", command->program, command->limit_seconds);
    if (status != 0)
        return error_set(error, "%s failed with status %d; run it yourself to see why", command->program, status);
    return true;
}

static char *take_value(const ValueCommand *command, int status, Error *error) {
    if (!check_end(command, status, error))
        return NULL;
    char *value = value_from_output(&command->printed, error);
    if (!value)
        error_wrap(error, "%s gave no value", command->program);
    return value;
}

// It is over when the program exits, and not when the pipe closes: a password manager may leave an agent running.
bool value_command_poll(ValueCommand *command, char **value, Error *error) {
    int wait_status = 0;
    if (waitpid(command->pid, &wait_status, WNOHANG) == command->pid)
        command->pid = 0;
    read_output(command);
    bool is_within_limits = command->printed.length <= MAX_OUTPUT_BYTES && clock_now_ms() < command->deadline;
    if (command->pid != 0 && is_within_limits)
        return false;
    *value = take_value(command, process_shell_status(wait_status), error);
    value_command_free(command);
    return true;
}

void value_command_free(ValueCommand *command) {
    if (!command->program)
        return;
    if (command->pid != 0) {
        kill(command->has_own_group ? -command->pid : command->pid, SIGKILL);
        process_wait(command->pid);
    }
    descriptor_close(&command->output);
    buffer_free(&command->printed);
    free(command->program);
    *command = (ValueCommand){0};
}

// A program that starts sandvault on pipes, as an MCP client does, may be using the terminal itself.
static int open_terminal(void) {
    bool is_interactive = isatty(STDIN_FILENO) || isatty(STDERR_FILENO);
    if (!is_interactive || !prompt_has_terminal())
        return NO_TERMINAL;
    return open("/dev/tty", O_RDWR | O_CLOEXEC);
}

char *value_command_run(const Secret *secret, Error *error) {
    AUTO_CLOSE int terminal = open_terminal();
    struct termios modes;
    bool has_modes = tcgetattr(terminal, &modes) == 0;
    ValueCommand command = {0};
    if (!start(&command, secret, terminal, error))
        return NULL;
    char *value = NULL;
    while (!value_command_poll(&command, &value, error)) {
        if (command.output >= 0)
            descriptor_wait(command.output, POLLIN, clock_now_ms() + POLL_MS);
        else
            clock_sleep_ms(1);
    }
    // One that was killed at its prompt has left the echo off.
    if (has_modes)
        tcsetattr(terminal, TCSANOW, &modes);
    return value;
}
