// Giving up root, waiting for a child, and running one of the system's own tools.
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

// Becomes this user, with no other group, for good. Ends the process if root could be regained.
bool process_become(uid_t uid, gid_t gid, Error *error);
// Unblocks every signal and gives it its default action.
void process_reset_signals(void);
// Moves `fd` to the number `target`, to be kept across exec, and closes every descriptor above that.
bool process_keep_only(int fd, int target);
// Waits for a child. Its status as a shell reports it.
int process_wait(pid_t pid);
int process_shell_status(int wait_status);
// Runs a program from the system's own folders in a clean environment, and waits. If it fails, the error holds what
// it printed and the code is its exit status.
bool process_run(const char *const *command, Error *error);
// The same with a time limit, or 0 for none. A program that passes it dies of SIGALRM.
bool process_run_within(const char *const *command, unsigned seconds, Error *error);
