// Starting the session's command, and signalling it.
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/inside/guest/calls.h"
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
    bool is_job;
    bool is_prepared; // only the exec is left
} Child;

static void limit_open_files(uint64_t wanted) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    if (wanted < files.rlim_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, files.rlim_max});
}

// A process that is not in the foreground may take the terminal only while it ignores SIGTTOU.
static bool become_job(const StreamLayout *layout, Error *error) {
    if (setpgid(0, 0) != 0)
        return error_errno(error, "cannot give the command a process group");
    signal(SIGTTOU, SIG_IGN);
    for (int stream = 0; stream < STREAM_TERMINAL; stream++)
        if (layout->is_terminal[stream] && tcsetpgrp(stream, getpid()) != 0)
            return error_errno(error, "cannot give the command its terminal");
    signal(SIGTTOU, SIG_DFL);
    return true;
}

// The guest waits for this. From then on a signal or a Ctrl-C reaches the command, and its held calls are answered.
static bool report_ready(const Child *child, Error *error) {
    if (child->is_job && !become_job(&child->launch->layout, error))
        return false;
    AUTO_CLOSE int listener = -1;
    if (!calls_confine_command(&listener, error))
        return false;
    AUTO_MESSAGE Message ready = {.type = WIRE_OK};
    wire_put_number(&ready, listener >= 0);
    if (listener >= 0)
        wire_put_descriptor(&ready, listener);
    if (!wire_send(SPAWN_CHANNEL, &ready, error))
        return false;
    close(SPAWN_CHANNEL);
    return true;
}

// The child writes the seed files, so that a warning about one appears on the command's own standard error.
static bool prepare_child(void *context, Error *error) {
    Child *child = context;
    if (!report_ready(child, error))
        return false;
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
    if (!child->is_prepared) {
        wire_reply(SPAWN_CHANNEL, &(Message){0}, error);
        _exit(STATUS_REFUSED);
    }
    AUTO_FREE char *program = text_escape(child->program);
    if (error->code == ENOENT || error->code == ENOTDIR) {
        dprintf(STDERR_FILENO,
                "sandvault: %s: command not found in the sandbox; if it is outside, share it with --read\n", program);
        _exit(STATUS_NOT_FOUND);
    }
    dprintf(STDERR_FILENO, "sandvault: %s: %s\n", program, strerror(error->code));
    _exit(STATUS_NOT_EXECUTABLE);
}

static pid_t spawn_command(const Launch *launch, bool is_job, const Streams *inner, int guest, Error *error) {
    AUTO_LIST StringList words = {0};
    list_extend(&words, &launch->entry);
    list_extend(&words, &launch->command);
    Spawn spawn = spawn_new((const char *const *)words.items);
    Child child = {.launch = launch, .program = spawn.program, .is_job = is_job};
    streams_give(inner, &spawn);
    if (is_job) {
        spawn.new_session = false;
        spawn.terminal = SPAWN_CLOSED;
    }
    spawn.fds[SPAWN_CHANNEL] = guest;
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

// Spawn's confirms_start would wait for the exec too, and so for ever: the exec may be a call that waits for the guest.
static bool await_ready(int child, Error *error) {
    AUTO_MESSAGE Message ready = {0};
    if (!wire_await(child, &ready, NO_DEADLINE, error))
        return false;
    if (wire_get_number(&ready, 1))
        calls_serve(wire_take_descriptor(&ready));
    return true;
}

pid_t command_start(const Launch *launch, bool is_job, Streams *outer, int *terminal, Error *error) {
    AUTO(streams_close) Streams inner = NO_STREAMS;
    if (!streams_open(&launch->layout, &inner, outer)) {
        error_errno(error, "cannot make the command's terminal or pipes");
        return -1;
    }
    // The kernel ignores Ctrl-Z in a process group unless its parent is in the same session, as a shell is.
    bool has_terminal = inner.fds[STREAM_TERMINAL] >= 0;
    if (is_job && has_terminal && ioctl(inner.fds[STREAM_TERMINAL], TIOCSCTTY, 0) != 0) {
        error_errno(error, "cannot take the command's terminal");
        return -1;
    }
    int ends[2];
    if (!descriptor_socket_pair(ends)) {
        error_errno(error, "cannot make a socket to the command");
        return -1;
    }
    AUTO_CLOSE int child = ends[0];
    pid_t pid = spawn_command(launch, is_job, &inner, ends[1], error);
    close(ends[1]);
    if (pid < 0 || !await_ready(child, error))
        return -1;
    *terminal = descriptor_take(&inner.fds[STREAM_TERMINAL]);
    return pid;
}

void command_signal(pid_t command, int signal) {
    bool is_for_group = signal == SIGINT || signal == SIGQUIT || signal == SIGHUP || signal == SIGCONT;
    kill(is_for_group ? -command : command, signal);
}
