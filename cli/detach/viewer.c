#include "cli/detach/viewer.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/tty/escapes.h"
#include "cli/tty/relay.h"
#include "cli/ui/output.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/status.h"

// Turns off the two ways in which a full-screen program can have keys reported.
#define PLAIN_KEYS "\033[<99u\033[>4m"

enum { CONTROL_BIT = 0x40, STILL_RUNNING = -2, LOST = -1 };

static struct {
    int control, status;
    char key;
    bool on_terminal, held_return;
    Escapes shown;
} viewer;

bool viewer_parse_key(const char *text, char *key, Error *error) {
    int last = strncasecmp(text, "ctrl-", 5) == 0 && text[5] && !text[6] ? toupper((unsigned char)text[5]) : 0;
    *key = (char)(last ^ CONTROL_BIT);
    // Those are Tab, Line Feed, Return and Escape.
    return (last >= 'A' && last <= '_' && !strchr("IJM[", last)) ||
           error_set(error, "--key takes a key such as ctrl-q or ctrl-], not '%s'", text);
}

// A program may have asked the terminal to spell keys out, in kitty's way or xterm's.
static void find_detach_key(Buffer *keys) {
    int code = tolower(viewer.key ^ CONTROL_BIT);
    AUTO_LIST StringList spellings = {0};
    list_adopt(&spellings, string_format("%c", viewer.key));
    list_adopt(&spellings, string_format("\033[%d;5u", code));
    list_adopt(&spellings, string_format("\033[%d;5:1u", code));
    list_adopt(&spellings, string_format("\033[27;5;%d~", code));
    for (size_t i = 0; i < spellings.count; i++) {
        const char *found = memmem(buffer_text(keys), keys->length, spellings.items[i], strlen(spellings.items[i]));
        if (found) {
            keys->length = (size_t)(found - keys->data);
            loop_stop();
        }
    }
}

// The session's terminal put a carriage return before each line feed, which a file or a pipe does not want.
static void undo_line_endings(Buffer *bytes) {
    AUTO_BUFFER Buffer plain = {0};
    char *to = buffer_reserve(&plain, bytes->length + 1), *start = to;
    for (size_t i = 0; i < bytes->length; i++) {
        if (viewer.held_return && bytes->data[i] != '\n')
            *to++ = '\r';
        if (!(viewer.held_return = bytes->data[i] == '\r'))
            *to++ = bytes->data[i];
    }
    buffer_consume(bytes, bytes->length);
    buffer_append(bytes, start, (size_t)(to - start));
}

static void tap(int stream, Buffer *bytes, void *context) {
    if (stream == STREAM_INPUT)
        find_detach_key(bytes);
    else if (stream == STREAM_OUTPUT && viewer.on_terminal)
        escapes_filter_output(&viewer.shown, bytes);
    else if (stream == STREAM_OUTPUT)
        undo_line_endings(bytes);
}

static void finish_output(void) {
    AUTO_BUFFER Buffer rest = {0};
    escapes_undo(&viewer.shown, &rest);
    buffer_append_text(&rest, viewer.held_return ? "\r" : viewer.on_terminal ? PLAIN_KEYS : "");
    descriptor_write_all(STDOUT_FILENO, rest.data, rest.length);
}

static int show_log(const Detached *detached, Error *error) {
    AUTO_BUFFER Buffer output = {0};
    int status = 0;
    if (!detached_load(detached, &output, &status, error))
        return -1;
    tap(STREAM_OUTPUT, &output, NULL);
    if (!descriptor_write_all(STDOUT_FILENO, output.data, output.length)) {
        error_errno(error, "cannot write the output");
        return -1;
    }
    finish_output();
    return status;
}

static void put_size(Message *message, bool wanted) {
    struct winsize size = {0};
    if (wanted)
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    wire_put_number(message, size.ws_row);
    wire_put_number(message, size.ws_col);
}

static void pass_size(int signal, void *context) {
    AUTO_MESSAGE Message message = {.type = HOLDER_RESIZE};
    put_size(&message, true);
    wire_send(viewer.control, &message, &(Error){0});
}

static void hear_holder(void *context) {
    AUTO_MESSAGE Message message = {0};
    bool ended = wire_receive(viewer.control, &message, NO_DEADLINE, &(Error){0}) && message.type == HOLDER_ENDED;
    viewer.status = ended ? (int)wire_get_number(&message, 255) : LOST;
    loop_stop();
}

static void leave(int signal, void *context) {
    loop_stop();
}

static bool relay(int data, Viewing viewing, Error *error) {
    StreamLayout layout = {0};
    Streams streams = NO_STREAMS;
    bool joined = viewing == VIEWING_ATTACH && viewer.on_terminal && isatty(STDIN_FILENO);
    if (joined)
        relay_describe(&(Arguments){0}, &layout);
    else if (viewing == VIEWING_ATTACH)
        streams.fds[STREAM_INPUT] = dup(data);
    streams.fds[joined ? STREAM_TERMINAL : STREAM_OUTPUT] = data;
    relay_add_tap(tap, NULL);
    relay_begin(&layout, &streams);
    // As with a saved log, a reader that has had enough ends it without a word.
    if (viewing != VIEWING_ATTACH)
        signal(SIGPIPE, SIG_DFL);
    // A terminal must be put back as it was first.
    const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(endings) && viewer.on_terminal; i++)
        loop_on_signal(endings[i], leave, NULL);
    if (joined)
        loop_on_signal(SIGWINCH, pass_size, NULL);
    loop_watch(viewer.control, POLLIN, hear_holder, NULL);
    loop_run();
    loop_reset();
    bool whole = relay_end(error);
    finish_output();
    return whole;
}

int viewer_run(const Detached *detached, Viewing viewing, char key, Error *error) {
    AUTO_CLOSE int control = detached_connect(detached);
    AUTO_MESSAGE Message request = {.type = HOLDER_VIEW};
    AUTO_MESSAGE Message reply = {0};
    viewer.control = control;
    viewer.key = key;
    viewer.status = STILL_RUNNING;
    viewer.on_terminal = isatty(STDOUT_FILENO);
    wire_put_number(&request, viewing);
    put_size(&request, viewing == VIEWING_ATTACH);
    if (control < 0 || !wire_call(control, &request, &reply, error))
        return control < 0 || error->code ? show_log(detached, error) : -1;
    if (!relay(wire_take_descriptor(&reply), viewing, error))
        return -1;
    if (viewer.status == LOST)
        error_set(error, "session %s was cut off", detached_id(detached));
    if (viewer.status == STILL_RUNNING && viewing == VIEWING_ATTACH) {
        fputs(isatty(STDERR_FILENO) ? "\n" : "", stderr);
        output_notice("detached; to come back, run: sandvault attach %s", detached_id(detached));
    }
    return viewer.status == STILL_RUNNING ? 0 : viewer.status;
}
