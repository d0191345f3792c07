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

#define KEY_PREFIX "ctrl-"

// Ctrl flips this bit of a capital letter.
enum { CONTROL_BIT = 0x40 };
// In place of an exit status.
enum { STILL_RUNNING = -2, CUT_OFF = -1 };

typedef struct {
    int control; // the connection to the holder
    int status;  // the session's
    char detach_key;
    bool on_terminal; // our output is one
    bool held_return; // a carriage return has been read, and waits to see whether a line feed follows
} Viewer;

// What follows "ctrl-", as a capital; 0 unless it is one character.
static int key_letter(const char *text) {
    size_t length = strlen(KEY_PREFIX);
    if (strncasecmp(text, KEY_PREFIX, length) != 0 || strlen(text) != length + 1)
        return 0;
    return toupper((unsigned char)text[length]);
}

bool viewer_parse_key(const char *text, char *key, Error *error) {
    int letter = key_letter(text);
    // With Ctrl, I, J, M and [ are Tab, Line Feed, Return and Escape.
    if (letter < 'A' || letter > '_' || strchr("IJM[", letter))
        return error_set(error, "--key takes a key such as ctrl-q or ctrl-], not '%s'", text);
    *key = (char)(letter ^ CONTROL_BIT);
    return true;
}

// Cuts the input off at the detach key. A program may have asked the terminal to spell keys out, in kitty's way or
// xterm's.
static void stop_at_detach_key(const Viewer *viewer, Buffer *keys) {
    int code = tolower(viewer->detach_key ^ CONTROL_BIT);
    AUTO_LIST StringList spellings = {0};
    list_adopt(&spellings, string_format("%c", viewer->detach_key));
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
static void undo_line_endings(Viewer *viewer, Buffer *bytes) {
    AUTO_BUFFER Buffer plain = {0};
    char *start = buffer_reserve(&plain, bytes->length + 1);
    size_t length = 0;
    for (size_t i = 0; i < bytes->length; i++) {
        char byte = bytes->data[i];
        if (viewer->held_return && byte != '\n')
            start[length++] = '\r';
        viewer->held_return = byte == '\r';
        if (!viewer->held_return)
            start[length++] = byte;
    }
    buffer_consume(bytes, bytes->length);
    buffer_append(bytes, start, length);
}

// What goes to a terminal needs nothing here, since the relay filters that itself.
static void tap(int stream, Buffer *bytes, void *context) {
    Viewer *viewer = context;
    if (stream == STREAM_INPUT)
        stop_at_detach_key(viewer, bytes);
    else if (stream == STREAM_OUTPUT && !viewer->on_terminal)
        undo_line_endings(viewer, bytes);
}

static void finish_output(const Viewer *viewer) {
    if (viewer->held_return)
        descriptor_write_all(STDOUT_FILENO, "\r", 1);
}

// For a session that has ended. Returns its exit status, or -1.
static int show_log(Viewer *viewer, const Detached *detached, Error *error) {
    AUTO_BUFFER Buffer output = {0};
    int status = 0;
    if (!detached_load(detached, &output, &status, error))
        return -1;
    if (viewer->on_terminal) {
        Escapes shown = escapes_new(false);
        escapes_filter(&shown, &output);
        escapes_end(&shown, &output);
    } else {
        undo_line_endings(viewer, &output);
    }
    if (!descriptor_write_all(STDOUT_FILENO, output.data, output.length)) {
        error_errno(error, "cannot write the output");
        return -1;
    }
    finish_output(viewer);
    return status;
}

// A size of 0 leaves the session's as it is.
static void put_size(Message *message, bool is_wanted) {
    struct winsize size = {0};
    if (is_wanted)
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    wire_put_number(message, size.ws_row);
    wire_put_number(message, size.ws_col);
}

static void pass_size(int signal, void *context) {
    const Viewer *viewer = context;
    AUTO_MESSAGE Message message = {.type = HOLDER_RESIZE};
    put_size(&message, true);
    wire_send(viewer->control, &message, &(Error){0});
}

static void on_holder_message(void *context) {
    Viewer *viewer = context;
    AUTO_MESSAGE Message message = {0};
    bool received = wire_receive(viewer->control, &message, NO_DEADLINE, &(Error){0});
    if (received && message.type == HOLDER_ENDED)
        viewer->status = (int)wire_get_number(&message, 255);
    else
        viewer->status = CUT_OFF;
    loop_stop();
}

static void leave(int signal, void *context) {
    loop_stop();
}

// `data` is the socket that carries the session's output and takes keys.
static bool relay_session(Viewer *viewer, int data, Viewing viewing, Error *error) {
    StreamLayout layout = {0};
    Streams streams = NO_STREAMS;
    bool joins_terminal = viewing == VIEWING_ATTACH && viewer->on_terminal && isatty(STDIN_FILENO);
    if (joins_terminal) {
        relay_describe(false, &layout);
        streams.fds[STREAM_TERMINAL] = data;
    } else {
        streams.fds[STREAM_OUTPUT] = data;
        if (viewing == VIEWING_ATTACH)
            streams.fds[STREAM_INPUT] = dup(data);
    }
    Relay relay = relay_new();
    relay_add_tap(&relay, tap, viewer);
    relay_begin(&relay, &layout, &streams);
    // As with a saved log, a reader that has had enough ends it without a word.
    if (viewing != VIEWING_ATTACH)
        signal(SIGPIPE, SIG_DFL);
    // These would end us before the terminal was put back as it was.
    static const int fatal_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    if (viewer->on_terminal)
        for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
            loop_on_signal(fatal_signals[i], leave, NULL);
    if (joins_terminal)
        loop_on_signal(SIGWINCH, pass_size, viewer);
    loop_watch(viewer->control, POLLIN, on_holder_message, viewer);
    loop_run();
    loop_reset();
    bool is_whole = relay_end(&relay, error);
    finish_output(viewer);
    return is_whole;
}

int viewer_run(const Detached *detached, Viewing viewing, char key, Error *error) {
    AUTO_CLOSE int control = detached_connect(detached);
    Viewer viewer = {
        .control = control,
        .status = STILL_RUNNING,
        .detach_key = key,
        .on_terminal = isatty(STDOUT_FILENO),
    };
    if (control < 0)
        return show_log(&viewer, detached, error);
    AUTO_MESSAGE Message request = {.type = HOLDER_VIEW};
    AUTO_MESSAGE Message reply = {0};
    wire_put_number(&request, viewing);
    put_size(&request, viewing == VIEWING_ATTACH);
    if (!wire_call(control, &request, &reply, error)) {
        // The holder's own refusal has no code. With one, the holder has just gone, and has left the log.
        if (error->code)
            return show_log(&viewer, detached, error);
        return -1;
    }
    if (!relay_session(&viewer, wire_take_descriptor(&reply), viewing, error))
        return -1;
    if (viewer.status == CUT_OFF) {
        error_set(error, "session %s was cut off", detached_id(detached));
        return -1;
    }
    if (viewer.status != STILL_RUNNING)
        return viewer.status;
    if (viewing == VIEWING_ATTACH) {
        if (isatty(STDERR_FILENO))
            fputs("\n", stderr);
        output_notice("detached; to come back, run: sandvault attach %s", detached_id(detached));
    }
    return 0;
}
