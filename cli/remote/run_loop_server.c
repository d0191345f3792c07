// The server, while a command runs. It starts this same program with the client's command line, as if that had been
// typed here, on streams that are laid out like the client's.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/fs/programs.h"
#include "cli/remote/launch_wire.h"
#include "cli/remote/mux.h"
#include "cli/remote/run_loop.h"
#include "cli/tty/relay.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/platform.h"
#include "lib/base/process.h"
#include "lib/base/spawn.h"
#include "lib/base/status.h"
#include "lib/proto/streams.h"

enum { MODES_POLL_MS = 100, HANG_UP_GRACE_MS = 2000 };

static struct {
    pid_t pid; // 0 once it has been reaped
    int status;
    int terminal;        // -1 if it has none
    tcflag_t modes_sent; // the local modes that the client was last told
} command;

static void send_modes_if_changed(void) {
    struct termios modes;
    if (tcgetattr(command.terminal, &modes) != 0)
        return;
    if (modes.c_lflag == command.modes_sent)
        return;
    command.modes_sent = modes.c_lflag;
    AUTO_MESSAGE Message message = {.type = REMOTE_MODES};
    launch_wire_put_modes(&message, &modes);
    mux_send(&message);
}

// In a pipeline the client's terminal follows this one's modes, and there is no event for a change of them.
static void poll_modes(void *context) {
    send_modes_if_changed();
    loop_after(MODES_POLL_MS, poll_modes, NULL);
}

static void on_message(Message *message) {
    if (message->type == REMOTE_SIGNAL) {
        int signal = relay_signals[wire_get_number(message, RELAY_SIGNAL_COUNT - 1)];
        if (command.pid && !message->malformed)
            kill(command.pid, signal);
    } else if (message->type == REMOTE_RESIZE) {
        struct winsize size;
        launch_wire_get_size(message, &size);
        ioctl(command.terminal, TIOCSWINSZ, &size);
    }
}

static void stop_if_finished(void) {
    if (!command.pid && mux_has_sent_all())
        loop_stop();
}

// True only the once, when the command is found to have ended.
static bool reap(void) {
    if (!command.pid)
        return false;
    int status = 0;
    if (waitpid(command.pid, &status, WNOHANG) <= 0)
        return false;
    command.pid = 0;
    command.status = process_shell_status(status);
    return true;
}

static void drain_if_ended(void *context) {
    if (reap())
        mux_drain();
}

static void on_child_signal(int signal, void *context) {
    drain_if_ended(NULL);
}

static bool set_umask(void *mask, Error *error) {
    umask(*(const mode_t *)mask);
    return true;
}

// A shell's 126 or 127 would be read as saying something about the person's own command.
static void exit_as_refused(const Error *error, void *context) {
    dprintf(STDERR_FILENO, "%s\n", error->message);
    _exit(STATUS_REFUSED);
}

static bool start_command(const Launch *launch, const char *directory, const Streams *inner, Error *error) {
    AUTO_LIST StringList words = {0};
    list_add(&words, "sandvault");
    list_extend(&words, &launch->command);
    mode_t mask = (mode_t)launch->umask;
    Spawn spawn = spawn_new((const char *const *)words.items);
    spawn.variables = &launch->environment;
    spawn.directory = directory;
    spawn.prepare = set_umask;
    spawn.on_failure = exit_as_refused;
    spawn.context = &mask;
    streams_give(inner, &spawn);
    pid_t pid = program_start_self(&spawn, error);
    if (pid < 0)
        return error_wrap(error, "cannot start the command");
    command.pid = pid;
    return true;
}

// NULL if it cannot be opened. That is checked here, and not left to the child, so that it is the request that fails.
static char *find_directory(const char *directory, const char *folder, Error *error) {
    AUTO_FREE char *path = directory[0] == '/' ? string_copy(directory) : string_format("%s/%s", folder, directory);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        error_errno(error, "cannot find %s", path);
        return NULL;
    }
    return TAKE(path);
}

// A session ends with the CLI that started it. One that the CLI had only attached to carries on.
static void hang_up(void) {
    kill(command.pid, SIGHUP);
    int64_t deadline = clock_now_ms() + HANG_UP_GRACE_MS;
    while (!reap()) {
        if (clock_now_ms() > deadline)
            kill(command.pid, SIGKILL);
        clock_sleep_ms(10);
    }
}

bool remote_server_loop(Connection *connection, const Launch *launch, const char *folder, Error *error) {
    static const MuxRole role = {
        .is_server = true,
        .on_message = on_message,
        .after_event = stop_if_finished,
        .before_terminal_data = send_modes_if_changed,
    };
    AUTO_FREE char *directory = find_directory(launch->directory, folder, error);
    if (!directory)
        return false;
    AUTO(streams_close) Streams inner = NO_STREAMS;
    AUTO(streams_close) Streams outer = NO_STREAMS;
    if (!streams_open(&launch->layout, &inner, &outer))
        return error_errno(error, "cannot start the command");
    if (!start_command(launch, directory, &inner, error))
        return false;
    // The terminal is held open, so that what the command wrote last can still be read once it has gone.
    AUTO_CLOSE int terminal = descriptor_take(&inner.fds[STREAM_TERMINAL]);
    command.terminal = terminal;
    streams_close(&inner);
    // If this fails the connection is lost, which stops the loop at once.
    connection_reply(connection, &(Message){0}, NULL);

    mux_begin(connection, &outer, &role);
    loop_on_signal(SIGCHLD, on_child_signal, NULL);
    // It may have ended before the signal was caught.
    loop_after(0, drain_if_ended, NULL);
    bool is_in_pipeline = !launch->layout.is_terminal[STREAM_INPUT] || !launch->layout.is_terminal[STREAM_OUTPUT];
    if (terminal >= 0 && is_in_pipeline)
        poll_modes(NULL);
    loop_run();
    mux_end();
    loop_reset();

    if (command.pid)
        hang_up();
    AUTO_MESSAGE Message exited = {.type = REMOTE_EXITED};
    wire_put_number(&exited, (uint64_t)command.status);
    connection_send(connection, &exited, error);
    return true;
}
