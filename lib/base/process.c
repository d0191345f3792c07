#include "lib/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/platform.h"
#include "lib/base/spawn.h"
#include "lib/base/status.h"

enum { MAX_OUTPUT_BYTES = 1 << 20 };

bool process_become(uid_t uid, gid_t gid, Error *error) {
    // The user ID goes last, since only root can change the groups.
    if (setgroups(1, &gid) != 0)
        return error_errno(error, "cannot become user %u: cannot drop the other groups", uid);
    if (setgid(gid) != 0)
        return error_errno(error, "cannot become user %u: cannot take group %u", uid, gid);
    if (setuid(uid) != 0)
        return error_errno(error, "cannot become user %u", uid);
    if (uid == 0)
        return true;
    // Every way back must now fail. If one works this process has root's rights again, and must not go on.
    if (setuid(0) == 0)
        abort();
    if (seteuid(0) == 0)
        abort();
    if (gid != 0 && setegid(0) == 0)
        abort();
    return true;
}

void process_reset_signals(void) {
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

bool process_keep_only(int fd, int target) {
    if (dup2(fd, target) != target)
        return false;
    // dup2 leaves close-on-exec set if the two numbers are the same.
    if (fcntl(target, F_SETFD, 0) != 0)
        return false;
    platform_close_from(target + 1);
    return true;
}

int process_shell_status(int wait_status) {
    return WIFSIGNALED(wait_status) ? STATUS_SIGNAL_BASE + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int process_wait(pid_t pid) {
    int status = 0;
    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return STATUS_REFUSED;
    return process_shell_status(status);
}

static bool prepare_tool(void *seconds, Error *error) {
    umask(022);
    // An alarm stays set across exec, and its signal ends the tool.
    alarm(*(unsigned *)seconds);
    // If we die, the tool's next line of output must not kill it half way through a change to the account database.
    signal(SIGPIPE, SIG_IGN);
    return true;
}

// The line becomes part of process_run's own message, so it has no prefix.
static void print_failure(const Error *error, void *context) {
    dprintf(STDERR_FILENO, "%s\n", error->message);
}

bool process_run_within(const char *const *command, unsigned seconds, Error *error) {
    int ends[2];
    if (!descriptor_pipe(ends))
        return error_errno(error, "cannot run %s", command[0]);
    AUTO_CLOSE int reader = ends[0];
    Spawn spawn = spawn_new(command);
    spawn.environment = (const char *const[]){"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C", NULL};
    spawn.fds[STDOUT_FILENO] = ends[1];
    spawn.fds[STDERR_FILENO] = ends[1];
    spawn.keeps_signals = true;
    spawn.prepare = prepare_tool;
    spawn.on_failure = print_failure;
    spawn.context = &seconds;
    pid_t child = spawn_fork(&spawn, -1, error);
    descriptor_close(&ends[1]);
    if (child < 0)
        return false;
    AUTO_BUFFER Buffer output = {0};
    file_read_descriptor(reader, MAX_OUTPUT_BYTES, &output, &(Error){0});
    // Closed before the wait, so that a tool with more to say than the limit is not left blocked on the pipe.
    descriptor_close(&reader);
    int status = process_wait(child);
    if (status == 0)
        return true;
    if (output.length > 0 && output.data[output.length - 1] == '\n')
        output.data[output.length - 1] = '\0';
    error_set(error, "%s failed with status %d: %s", command[0], status, buffer_text(&output));
    error->code = status;
    return false;
}

bool process_run(const char *const *command, Error *error) {
    return process_run_within(command, 0, error);
}
