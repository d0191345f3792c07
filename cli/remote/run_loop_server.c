// The far CLI runs the command line as if it had been typed here, on streams laid out like the near ones.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/remote/launch_wire.h"
#include "cli/remote/mux.h"
#include "cli/remote/run_loop.h"
#include "cli/tty/relay.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/platform.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/proto/streams.h"

enum { MODES_REVIEW_MS = 100, HANG_UP_GRACE_MS = 2000 };

static struct {
    pid_t child; // 0 once it has been reaped
    int status, terminal;
    tcflag_t told;
} running;

static void tell_modes(void) {
    struct termios modes;
    if (tcgetattr(running.terminal, &modes) != 0 || modes.c_lflag == running.told)
        return;
    running.told = modes.c_lflag;
    AUTO_MESSAGE Message message = {.type = REMOTE_MODES};
    launch_wire_put_modes(&message, &modes);
    mux_send(&message);
}

// In a pipeline the near terminal follows this one's modes, and nothing says when they change.
static void watch_modes(void *context) {
    tell_modes();
    loop_after(MODES_REVIEW_MS, watch_modes, NULL);
}

static void hear(Message *message) {
    struct winsize size;
    if (message->type == REMOTE_SIGNAL) {
        int signal = relay_signals[wire_get_number(message, RELAY_SIGNAL_COUNT - 1)];
        if (running.child && !message->malformed)
            kill(running.child, signal);
    } else if (message->type == REMOTE_RESIZE) {
        launch_wire_get_size(message, &size);
        ioctl(running.terminal, TIOCSWINSZ, &size);
    }
}

static void review(void) {
    if (!running.child && mux_have_sent_all())
        loop_stop();
}

static bool reap(void) {
    int status = 0;
    if (!running.child || waitpid(running.child, &status, WNOHANG) <= 0)
        return false;
    running.child = 0;
    running.status = process_shell_status(status);
    return true;
}

static void on_child(int signal, void *context) {
    if (reap())
        mux_take_last_look();
}

static void look_for_child(void *context) {
    on_child(SIGCHLD, NULL);
}

static _Noreturn void execute(const Launch *order, const Streams *inner, int directory, const char *program) {
    AUTO_LIST StringList words = {0};
    list_add(&words, "sandvault");
    list_extend(&words, &order->command);
    for (size_t i = 0; i < order->environment.count; i++)
        putenv(order->environment.items[i]);
    umask((mode_t)order->umask);
    if (fchdir(directory) == 0 && streams_adopt(inner))
        execv(program, words.items);
    perror(program);
    _exit(STATUS_REFUSED);
}

// A session ends with its CLI. One that was only attached to carries on.
static void hang_up(void) {
    kill(running.child, SIGHUP);
    for (int64_t deadline = clock_now_ms() + HANG_UP_GRACE_MS; !reap(); clock_sleep_ms(10))
        if (clock_now_ms() > deadline)
            kill(running.child, SIGKILL);
}

bool remote_server_loop(Connection *link, const Launch *order, const char *folder, Error *error) {
    static const MuxEnd end = {true, hear, review, tell_modes};
    AUTO_FREE char *path =
        order->directory[0] == '/' ? string_copy(order->directory) : string_format("%s/%s", folder, order->directory);
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return error_errno(error, "cannot find %s", path);
    AUTO(streams_close) Streams inner = NO_STREAMS, outer = NO_STREAMS;
    char program[PATH_MAX];
    if (!platform_executable_path(program) || !streams_open(&order->layout, &inner, &outer) ||
        (running.child = fork()) < 0)
        return error_errno(error, "cannot start the command");
    if (running.child == 0)
        execute(order, &inner, directory, program);
    // Held open, so that what the command wrote last can still be read once it has gone.
    AUTO_CLOSE int terminal = running.terminal = descriptor_take(&inner.fds[STREAM_TERMINAL]);
    streams_close(&inner);
    connection_reply(link, &(Message){0}, NULL);
    mux_begin(link, &outer, &end);
    loop_on_signal(SIGCHLD, on_child, NULL);
    loop_after(0, look_for_child, NULL);
    if (terminal >= 0 && !(order->layout.is_terminal[STREAM_INPUT] && order->layout.is_terminal[STREAM_OUTPUT]))
        watch_modes(NULL);
    loop_run();
    mux_end();
    loop_reset();
    if (running.child)
        hang_up();
    AUTO_MESSAGE Message exited = {.type = REMOTE_EXITED};
    wire_put_number(&exited, (uint64_t)running.status);
    connection_send(link, &exited, error);
    return true;
}
