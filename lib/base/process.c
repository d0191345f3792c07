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
#include "lib/base/status.h"

extern char **environ;

bool process_become(uid_t uid, gid_t gid, Error *error) {
    if (setgroups(1, &gid) != 0 || setgid(gid) != 0 || setuid(uid) != 0)
        return error_errno(error, "cannot become user %u", uid);
    if (uid != 0 && (setuid(0) == 0 || seteuid(0) == 0 || (gid != 0 && setegid(0) == 0)))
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
    if (dup2(fd, target) != target || fcntl(target, F_SETFD, 0) != 0)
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

bool process_run(const char *const *command, Error *error) {
    int ends[2];
    if (!descriptor_pipe(ends))
        return error_errno(error, "cannot run %s", command[0]);
    AUTO_CLOSE int output = ends[0];
    pid_t pid = fork();
    if (pid == 0) {
        environ = (char *[]){"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C", NULL};
        umask(022);
        // It must not die half way through the account database because we did.
        signal(SIGPIPE, SIG_IGN);
        if (dup2(ends[1], STDOUT_FILENO) >= 0 && process_keep_only(ends[1], STDERR_FILENO))
            execvp(command[0], (char *const *)command);
        perror(command[0]);
        _exit(STATUS_NOT_FOUND);
    }
    descriptor_close(&ends[1]);
    if (pid < 0)
        return error_errno(error, "cannot run %s", command[0]);
    AUTO_BUFFER Buffer said = {0};
    file_read_descriptor(output, 1 << 20, &said, &(Error){0});
    descriptor_close(&output);
    int status = process_wait(pid);
    if (status == 0)
        return true;
    int length = (int)said.length - (said.length && said.data[said.length - 1] == '\n');
    error_set(error, "%s failed with status %d: %.*s", command[0], status, length, buffer_text(&said));
    error->code = status;
    return false;
}
