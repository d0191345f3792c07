#include "cli/tty/relay.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/tty/pump.h"
#include "cli/tty/terminal.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"

const int relay_signals[RELAY_SIGNAL_COUNT] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

static struct {
    RelayTap *tap;
    void *context;
} taps[4];
static size_t tap_count;
static Pump pipes[STREAM_TERMINAL];
static Streams ends;

void relay_describe(const Arguments *arguments, StreamLayout *layout) {
    struct stat output, errors;
    *layout = (StreamLayout){0};
    for (int stream = 0; stream < STREAM_TERMINAL; stream++)
        layout->is_terminal[stream] = isatty(stream) && !arguments_has(arguments, "no-terminal");
    layout->merged = !layout->is_terminal[STREAM_OUTPUT] && fstat(STDOUT_FILENO, &output) == 0 &&
                     fstat(STDERR_FILENO, &errors) == 0 && output.st_dev == errors.st_dev &&
                     output.st_ino == errors.st_ino;
    if (stream_layout_has_terminal(layout))
        terminal_describe(layout);
}

void relay_add_tap(RelayTap *tap, void *context) {
    if (tap_count < COUNT_OF(taps)) {
        taps[tap_count].tap = tap;
        taps[tap_count++].context = context;
    }
}

void relay_catch_signals(LoopSignalHandler *forward, void *context) {
    struct sigaction hangup;
    bool under_nohup = sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN;
    for (size_t i = 0; i < RELAY_SIGNAL_COUNT; i++)
        if (relay_signals[i] != SIGHUP || !under_nohup)
            loop_on_signal(relay_signals[i], forward, context);
}

static void run_taps(int stream, Buffer *bytes, void *context) {
    for (size_t i = 0; i < tap_count; i++)
        taps[i].tap(stream, bytes, taps[i].context);
}

static void filter_pipe(Pump *pump, Buffer *bytes) {
    run_taps((int)(pump - pipes), bytes, NULL);
}

// The command then reads the end of its input, or gets SIGPIPE.
static void close_pipe(Pump *pump) {
    descriptor_close(&ends.fds[pump - pipes]);
}

void relay_begin(const StreamLayout *layout, Streams *streams) {
    ends = *streams;
    *streams = NO_STREAMS;
    signal(SIGPIPE, SIG_IGN);
    for (int stream = 0; stream < STREAM_TERMINAL; stream++) {
        int end = ends.fds[stream];
        bool inward = stream == STREAM_INPUT;
        struct stat status;
        bool direct = tap_count == 0 && fstat(stream, &status) == 0 && S_ISFIFO(status.st_mode);
        pipes[stream] = (Pump){inward ? stream : end, inward ? end : stream, direct, filter_pipe, close_pipe};
        if (end >= 0 && descriptor_set_nonblocking(end))
            pump_start(&pipes[stream]);
    }
    if (ends.fds[STREAM_TERMINAL] >= 0)
        terminal_begin(layout, descriptor_take(&ends.fds[STREAM_TERMINAL]), run_taps);
}

void relay_notice(const char *text) {
    if (!terminal_notice(text))
        output_notice("%s", text);
}

bool relay_end(Error *error) {
    pump_stop(&pipes[STREAM_INPUT]);
    buffer_free(&pipes[STREAM_INPUT].pending);
    terminal_end();
    int lost = 0;
    for (int stream = STREAM_OUTPUT; stream <= STREAM_ERRORS; stream++) {
        pump_drain(&pipes[stream]);
        int failure = pipes[stream].failure;
        lost = failure == 0 || failure == EPIPE || failure == ECONNRESET || failure == EBADF ? lost : failure;
    }
    streams_close(&ends);
    tap_count = 0;
    errno = lost;
    return !lost || error_errno(error, "cannot write the command's output");
}
