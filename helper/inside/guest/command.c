#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/inside/guest/guest.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/proto/streams.h"

extern char **environ;

static _Noreturn void execute(const Launch *launch, const Streams *inner) {
    if (!streams_adopt(inner))
        _exit(STATUS_REFUSED);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && launch->open_files < files.rlim_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){launch->open_files, files.rlim_max});
    umask((mode_t)launch->umask);
    StringList environment = launch->environment, words = launch->entry;
    seed_files_install(&launch->seed_files, &environment);
    list_extend(&words, &launch->command);
    environ = environment.items;
    const char *program = words.items[0];
    execvp(program, words.items);
    int cause = errno;
    bool missing = cause == ENOENT || cause == ENOTDIR;
    dprintf(STDERR_FILENO, "sandvault: %s: %s\n", text_escape(program),
            missing ? "command not found in the sandbox; if it is outside, share it with --read" : strerror(cause));
    _exit(missing ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE);
}

pid_t command_start(const Launch *launch, Streams *outer, Error *error) {
    AUTO(streams_close) Streams inner = NO_STREAMS;
    int started[2];
    if (!streams_open(&launch->layout, &inner, outer) || !descriptor_pipe(started)) {
        error_errno(error, "cannot make the command's terminal or pipes");
        return -1;
    }
    pid_t pid = fork();
    if (pid == 0)
        execute(launch, &inner);
    if (pid < 0)
        error_errno(error, "cannot start the command");
    // Left open, so that the terminal lasts while the command closes and reopens it.
    descriptor_take(&inner.fds[STREAM_TERMINAL]);
    // Until the child has its own process group and terminal, a signal or a Ctrl-C would miss it.
    close(started[1]);
    descriptor_wait(started[0], POLLIN, NO_DEADLINE);
    close(started[0]);
    return pid;
}

void command_signal(pid_t command, int signal) {
    kill(signal == SIGINT || signal == SIGQUIT || signal == SIGHUP ? -command : command, signal);
}
