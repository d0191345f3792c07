// One run of a secret's `command`, as the caller. Nothing that it prints is ever put in a message.
#pragma once

#include <sys/types.h>

#include "lib/policy/policy.h"

// Start one as {0}.
typedef struct {
    pid_t pid; // 0 while none runs
    int output;
    bool has_own_group;
    int limit_seconds;
    int64_t deadline;
    char *program; // as the policy names it
    Buffer printed;
} ValueCommand;

// Runs it to its end, and returns the value or NULL. It may ask the person something, if there is a terminal.
char *value_command_run(const Secret *secret, Error *error);

// For a running session, whose terminal is the agent's. It gets no terminal, and none of these waits.
bool value_command_start(ValueCommand *command, const Secret *secret, Error *error);
// False while it still runs. Otherwise `value` is the value, or NULL with an error, and the run has been freed.
bool value_command_poll(ValueCommand *command, char **value, Error *error);
// Kills it, if it runs.
void value_command_free(ValueCommand *command);
