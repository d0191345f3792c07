#include "cli/tty/relay.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

enum { MAX_HELD_NOTICES = 200, NOTICE_RETRY_MS = 100, NOTICE_PREFIX_BYTES = 32 };

// Holds the numbers of the streams, such as "12".
#define TERMINALS_VARIABLE "SANDVAULT_TERMINAL_STREAMS"

const int relay_signals[RELAY_SIGNAL_COUNT] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

// As after 2>&1.
static bool output_and_errors_are_one_file(void) {
    struct stat output;
    struct stat errors;
    if (fstat(STDOUT_FILENO, &output) != 0)
        return false;
    if (fstat(STDERR_FILENO, &errors) != 0)
        return false;
    return output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

void relay_describe(bool pipes_only, StreamLayout *layout) {
    *layout = (StreamLayout){0};
    for (int stream = 0; stream < STREAM_TERMINAL; stream++)
        layout->is_terminal[stream] = !pipes_only && isatty(stream);
    layout->merged = !layout->is_terminal[STREAM_OUTPUT] && output_and_errors_are_one_file();
    if (stream_layout_has_terminal(layout))
        terminal_describe(layout);
}

void relay_name_terminals(StringList *environment) {
    AUTO_FREE char *streams = string_format("%s%s", isatty(STDOUT_FILENO) ? "1" : "", isatty(STDERR_FILENO) ? "2" : "");
    if (streams[0])
        variables_set(environment, TERMINALS_VARIABLE, streams);
}

static bool ends_at_terminal(int stream) {
    const char *named = getenv(TERMINALS_VARIABLE);
    return isatty(stream) || (named && strchr(named, '0' + stream));
}

static bool is_under_nohup(void) {
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) != 0)
        return false;
    return hangup.sa_handler == SIG_IGN;
}

void relay_catch_signals(LoopSignalHandler *forward, void *context) {
    for (size_t i = 0; i < RELAY_SIGNAL_COUNT; i++) {
        if (relay_signals[i] == SIGHUP && is_under_nohup())
            continue;
        loop_on_signal(relay_signals[i], forward, context);
    }
}

void relay_pass_on_interrupt(int status) {
    // Above the leader of a session there is no shell, and whoever started it is promised a status.
    if (status != STATUS_SIGNAL_BASE + SIGINT || getsid(0) == getpid())
        return;
    signal(SIGINT, SIG_DFL);
    // Our terminal was raw, so the rest of our job has not had the signal.
    if (terminal_ended_on_interrupt())
        kill(0, SIGINT);
    else if (loop_signal_was_typed(SIGINT))
        raise(SIGINT);
}

Relay relay_new(void) {
    return (Relay){.ends = NO_STREAMS, .terminal = terminal_new()};
}

void relay_add_tap(Relay *relay, RelayTap *tap, void *context) {
    if (relay->tap_count == COUNT_OF(relay->taps))
        return;
    relay->taps[relay->tap_count].run = tap;
    relay->taps[relay->tap_count].context = context;
    relay->tap_count++;
}

static void run_taps(int stream, Buffer *bytes, void *context) {
    const Relay *relay = context;
    for (size_t i = 0; i < relay->tap_count; i++)
        relay->taps[i].run(stream, bytes, relay->taps[i].context);
}

static int stream_of(const Pump *pump) {
    const Relay *relay = pump->context;
    return (int)(pump - relay->pipes);
}

static void filter_pipe(Pump *pump, Buffer *bytes) {
    Relay *relay = pump->context;
    int stream = stream_of(pump);
    if (stream == STREAM_INPUT && relay->ends_at_terminal[stream])
        clipboard_filter(&relay->typed, bytes);
    run_taps(stream, bytes, relay);
    if (stream == STREAM_INPUT || !relay->ends_at_terminal[stream])
        return;
    if (relay->feeds_log)
        escapes_follow(&relay->shown[stream], buffer_text(bytes), bytes->length);
    else
        escapes_filter(&relay->shown[stream], bytes);
}

// Readies a terminal that gets a pipe's output for a line of ours, or with `is_end` for whatever runs next.
static void reset_terminal(Relay *relay, int stream, bool is_end) {
    if (!relay->ends_at_terminal[stream])
        return;
    Escapes *shown = &relay->shown[stream];
    // The resets go after what is waiting, which may be the second half of a sequence.
    Buffer *bytes = &relay->pipes[stream].pending;
    if (relay->feeds_log)
        escapes_cancel(shown, bytes);
    if (is_end)
        escapes_end(shown, bytes);
    else
        display_make_legible(&shown->display, bytes);
    // A log gets nothing but the command's bytes, unless a line of ours follows them.
    if (is_end && relay->feeds_log)
        output_reset_before_notice(buffer_text(bytes));
    else
        descriptor_write_all(stream, bytes->data, bytes->length);
    buffer_free(bytes);
}

// The command then reads the end of its input, or gets SIGPIPE.
static void close_pipe(Pump *pump) {
    Relay *relay = pump->context;
    descriptor_close(&relay->ends.fds[stream_of(pump)]);
}

static bool is_pipe(int fd) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    return S_ISFIFO(status.st_mode);
}

// A standard stream's number is also its descriptor here.
static void begin_pipe(Relay *relay, int stream) {
    int end = relay->ends.fds[stream];
    if (end < 0)
        return;
    bool is_inward = stream == STREAM_INPUT;
    relay->ends_at_terminal[stream] = ends_at_terminal(stream);
    relay->shown[stream] = escapes_new(false);
    relay->pipes[stream] = (Pump){
        .from = is_inward ? stream : end,
        .to = is_inward ? end : stream,
        .can_splice = relay->tap_count == 0 && is_pipe(stream) && !relay->ends_at_terminal[stream],
        .filter = filter_pipe,
        .on_end = close_pipe,
        .context = relay,
    };
    if (descriptor_set_nonblocking(end))
        pump_start(&relay->pipes[stream]);
}

void relay_begin(Relay *relay, const StreamLayout *layout, Streams *streams) {
    relay->is_running = true;
    relay->ends = *streams;
    *streams = NO_STREAMS;
    signal(SIGPIPE, SIG_IGN);
    for (int stream = 0; stream < STREAM_TERMINAL; stream++)
        begin_pipe(relay, stream);
    int master = descriptor_take(&relay->ends.fds[STREAM_TERMINAL]);
    if (master >= 0)
        terminal_begin(&relay->terminal, layout, master, run_taps, relay);
}

static void show_notice(Relay *relay, const char *text) {
    for (int stream = STREAM_OUTPUT; stream <= STREAM_ERRORS; stream++)
        reset_terminal(relay, stream, false);
    if (!terminal_notice(&relay->terminal, text))
        output_notice("%s", text);
}

// A pipe that has any room takes PIPE_BUF bytes at once.
static bool can_show_at_once(const Relay *relay, const char *text) {
    if (relay->terminal.master >= 0 && relay->terminal.shows_errors)
        return true;
    AUTO_FREE char *escaped = text_escape(text);
    if (strlen(escaped) + NOTICE_PREFIX_BYTES > PIPE_BUF)
        return false;
    return poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 1;
}

static void show_held_notices(void *context) {
    Relay *relay = context;
    AUTO_LIST StringList held = relay->held_notices;
    relay->held_notices = (StringList){0};
    for (size_t i = 0; i < held.count; i++) {
        if (!relay->is_running || can_show_at_once(relay, held.items[i]))
            show_notice(relay, held.items[i]);
        else
            list_add(&relay->held_notices, held.items[i]);
    }
    if (relay->held_notices.count)
        loop_after(NOTICE_RETRY_MS, show_held_notices, relay);
}

// The command can fill standard error. If a notice waited for room there, all else in the loop would wait too, and the
// guard with it.
void relay_notice(Relay *relay, const char *text) {
    if (relay->held_notices.count < MAX_HELD_NOTICES)
        list_add(&relay->held_notices, text);
    show_held_notices(relay);
}

// Output is not lost if its reader has had enough, or the caller gave us a stream that takes none.
static bool loses_output(int failure) {
    return failure != 0 && failure != EPIPE && failure != ECONNRESET && failure != EBADF;
}

bool relay_end(Relay *relay, Error *error) {
    pump_stop(&relay->pipes[STREAM_INPUT]);
    buffer_free(&relay->pipes[STREAM_INPUT].pending);
    terminal_end(&relay->terminal);
    int failure = 0;
    for (int stream = STREAM_OUTPUT; stream <= STREAM_ERRORS; stream++) {
        pump_drain(&relay->pipes[stream]);
        reset_terminal(relay, stream, true);
        if (loses_output(relay->pipes[stream].failure))
            failure = relay->pipes[stream].failure;
    }
    streams_close(&relay->ends);
    relay->is_running = false;
    loop_cancel(show_held_notices, relay);
    show_held_notices(relay);
    if (!failure)
        return true;
    errno = failure;
    return error_errno(error, "cannot write the command's output");
}
