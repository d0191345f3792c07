#include "lib/base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/platform.h"
#include "lib/base/process.h"
#include "lib/base/status.h"

extern char **environ;

// Where the child keeps the pipe on which it reports a failure. A successful exec closes it.
enum { REPORT_FD = SPAWN_DESCRIPTORS };

Spawn spawn_new(const char *const *words) {
    return (Spawn){
        .words = words,
        .program = words[0],
        .fds = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, SPAWN_CLOSED},
        .terminal = SPAWN_CLOSED,
    };
}

// A duplicate whose number is above all of those that are about to be overwritten.
static int duplicate_above(int fd) {
    if (fd != SPAWN_NULL)
        return fcntl(fd, F_DUPFD_CLOEXEC, REPORT_FD + 1);
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    return null < 0 ? -1 : fcntl(null, F_DUPFD_CLOEXEC, REPORT_FD + 1);
}

// A standard stream that the program shares with us is left as it is, even if it is closed.
static bool is_inherited(const Spawn *spawn, int target) {
    return target <= STDERR_FILENO && spawn->fds[target] == target;
}

// Each is duplicated before any is placed, since one's new number may be another's old one. Sets errno on failure.
static bool place_descriptors(const Spawn *spawn, int *report) {
    int copies[SPAWN_DESCRIPTORS];
    for (int target = 0; target < SPAWN_DESCRIPTORS; target++) {
        bool must_move = spawn->fds[target] != SPAWN_CLOSED && !is_inherited(spawn, target);
        copies[target] = must_move ? duplicate_above(spawn->fds[target]) : -1;
        if (must_move && copies[target] < 0)
            return false;
    }
    if (*report >= 0) {
        if (dup2(*report, REPORT_FD) < 0)
            return false;
        *report = REPORT_FD;
        if (fcntl(REPORT_FD, F_SETFD, FD_CLOEXEC) != 0)
            return false;
    }
    for (int target = 0; target < SPAWN_DESCRIPTORS; target++) {
        if (spawn->fds[target] == SPAWN_CLOSED)
            close(target);
        if (copies[target] >= 0 && dup2(copies[target], target) < 0)
            return false;
    }
    platform_close_from(*report >= 0 ? REPORT_FD + 1 : REPORT_FD);
    return true;
}

static bool set_up(const Spawn *spawn, int *report, Error *error) {
    if (spawn->new_session && setsid() < 0)
        return error_errno(error, "cannot start a new session for %s", spawn->program);
    if (spawn->terminal >= 0 && ioctl(spawn->terminal, TIOCSCTTY, 0) != 0)
        return error_errno(error, "cannot give %s its terminal", spawn->program);
    // Before the descriptors move: a handler of ours may write to a pipe whose number is about to mean something else.
    if (!spawn->keeps_signals)
        process_reset_signals();
    if (!place_descriptors(spawn, report))
        return error_errno(error, "cannot give %s its descriptors", spawn->program);
    if (spawn->environment)
        environ = (char **)spawn->environment;
    for (size_t i = 0; spawn->variables && i < spawn->variables->count; i++)
        if (putenv(spawn->variables->items[i]) != 0)
            return error_errno(error, "cannot give %s its environment", spawn->program);
    if (spawn->directory && chdir(spawn->directory) != 0)
        return error_errno(error, "%s", spawn->directory);
    if (spawn->prepare)
        return spawn->prepare(spawn->context, error);
    return true;
}

static _Noreturn void run_child(const Spawn *spawn, int report) {
    Error error = {0};
    int status = STATUS_REFUSED;
    if (set_up(spawn, &report, &error)) {
        execvp(spawn->program, (char *const *)spawn->words);
        status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE;
        error_errno(&error, "%s", spawn->program);
    }
    if (report >= 0)
        descriptor_write_all(report, &error, sizeof error);
    else if (spawn->on_failure)
        spawn->on_failure(&error, spawn->context);
    else
        dprintf(STDERR_FILENO, "sandvault: %s\n", error.message);
    _exit(status);
}

void spawn_become(const Spawn *spawn) {
    run_child(spawn, -1);
}

pid_t spawn_fork(const Spawn *spawn, int report, Error *error) {
    pid_t child = fork();
    if (child == 0)
        run_child(spawn, report);
    if (child < 0)
        error_errno(error, "cannot start %s", spawn->program);
    return child;
}
