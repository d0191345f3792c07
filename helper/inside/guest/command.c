// Starting the session's command, and signalling it.
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/inside/guest/guest.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/spawn.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/proto/streams.h"

extern char **environ;

// What the child works with between its fork and its exec.
typedef struct {
    const Launch *launch;
    const char *program;
    bool is_prepared; // only the exec is left
} Child;

static void limit_open_files(uint64_t wanted) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    if (wanted < files.rlim_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, files.rlim_max});
}

// The child writes the seed files, so that a warning about one appears on the command's own standard error.
static bool prepare_child(void *context, Error *error) {
    Child *child = context;
    limit_open_files(child->launch->open_files);
    umask((mode_t)child->launch->umask);
    StringList environment = child->launch->environment;
    seed_files_install(&child->launch->seed_files, &environment);
    environ = environment.items;
    child->is_prepared = true;
    return true;
}

// Says why the program did not run, and exits as a shell would.
static void explain_failure(const Error *error, void *context) {
    const Child *child = context;
    if (!child->is_prepared)
        _exit(STATUS_REFUSED);
    AUTO_FREE char *program = text_escape(child->program);
    if (error->code == ENOENT || error->code == ENOTDIR) {
        dprintf(STDERR_FILENO,
                "sandvault: %s: command not found in the sandbox; if it is outside, share it with --read\n", program);
        _exit(STATUS_NOT_FOUND);
    }
    dprintf(STDERR_FILENO, "sandvault: %s: %s\n", program, strerror(error->code));
    _exit(STATUS_NOT_EXECUTABLE);
}

static pid_t spawn_command(const Launch *launch, const Streams *inner, Error *error) {
    AUTO_LIST StringList words = {0};
    list_extend(&words, &launch->entry);
    list_extend(&words, &launch->command);
    Spawn spawn = spawn_new((const char *const *)words.items);
    Child child = {.launch = launch, .program = spawn.program};
    streams_give(inner, &spawn);
    spawn.prepare = prepare_child;
    spawn.on_failure = explain_failure;
    spawn.context = &child;
    pid_t pid = spawn_start(&spawn, error);
    if (pid < 0) {
        errno = error->code;
        error_errno(error, "cannot start the command");
    }
    return pid;
}

pid_t command_start(const Launch *launch, Streams *outer, Error *error) {
    AUTO(streams_close) Streams inner = NO_STREAMS;
    if (!streams_open(&launch->layout, &inner, outer)) {
        error_errno(error, "cannot make the command's terminal or pipes");
        return -1;
    }
    int ready[2];
    if (!descriptor_pipe(ready)) {
        error_errno(error, "cannot make a pipe to the command");
        return -1;
    }
    pid_t pid = spawn_command(launch, &inner, error);
    // Left open, so that the terminal lasts while the command closes and reopens it.
    descriptor_take(&inner.fds[STREAM_TERMINAL]);
    // Until the child has its own process group and terminal, a signal or a Ctrl-C would miss it. Once it has them it
    // closes its spare descriptors, which ends this pipe. Spawn's confirms_start would wait for the exec too, and so
    // for ever: with audit.programs, the exec waits for the guest.
    close(ready[1]);
    descriptor_wait(ready[0], POLLIN, NO_DEADLINE);
    close(ready[0]);
    return pid;
}

void command_signal(pid_t command, int signal) {
    bool is_for_group = signal == SIGINT || signal == SIGQUIT || signal == SIGHUP;
    kill(is_for_group ? -command : command, signal);
}
