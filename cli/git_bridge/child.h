// A program that the bridge runs as the caller, on pipes. It has no terminal: the caller's belongs to the session, so
// a passphrase that was typed there would reach the agent.
#pragma once

#include <sys/types.h>

#include "cli/git_bridge/call.h"

#define AUTO_CHILD AUTO(child_end)
#define NO_CHILD ((Child){.input = -1, .output = -1, .errors = -1})
#define AUTO_CAPTURED AUTO(captured_free)

// Start one as NO_CHILD.
typedef struct {
    pid_t pid;                 // 0 once it has been waited for
    int input, output, errors; // our ends, which do not block; -1 once closed
    int status;
} Child;

// Start one as {0}.
typedef struct {
    Buffer output, errors;
    int status;
} Captured;

// `variables` may be NULL.
bool child_start(Child *child, const StringList *words, const StringList *variables, Error *error);
// Appends what one of its streams has ready, and closes the stream at its end. False if nothing was added.
bool child_read(int *stream, Buffer *bytes);
// Writes as much of `bytes` as it takes now, and drops that. If it takes no more input, all is dropped.
void child_write(Child *child, Buffer *bytes);
// Closes its input, and gives it a moment to exit before it is killed. Its status is then known.
void child_finish(Child *child);
// Kills it if it still runs.
void child_end(Child *child);

// Runs a program to its end, within two minutes and 1M of output. `input` may be NULL. It is killed if the call ends.
bool child_capture(const GitCall *call, const StringList *words, const Buffer *input, Captured *captured, Error *error);
void captured_free(Captured *captured);
// Adds the words that run a command line of the caller's in the shell, as git would. Further words are its arguments.
bool child_add_shell_command(StringList *words, const char *command, Error *error);
