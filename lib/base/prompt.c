#include "lib/base/prompt.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/platform.h"
#include "lib/base/text.h"

enum { TERMINAL_LINE_MAX_BYTES = 4095 };

typedef enum {
    LINE_SHOWN,
    LINE_HIDDEN,
    LINE_HIDDEN_RAW, // edited here, since a terminal's own editing cuts a line off at 1,024 or 4,096 bytes
} LineMode;

typedef struct {
    int input, output;
    LineMode mode;
    size_t limit;
    int cancel_fd; // the question is given up when this hangs up; -1 leaves that to signals
} Prompt;

static const int fatal_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

// The terminal as it was before the question. These are static for the signal handler.
static int saved_terminal = -1;
static struct termios saved_modes;

static void restore_and_die(int number) {
    tcsetattr(saved_terminal, TCSAFLUSH, &saved_modes);
    signal(number, SIG_DFL);
    raise(number);
}

static struct termios modes_for(LineMode mode) {
    struct termios modes = saved_modes;
    modes.c_lflag &= ~(tcflag_t)(ECHO | ICANON);
    switch (mode) {
    case LINE_SHOWN:
        modes.c_lflag |= ICANON | ECHO;
        break;
    case LINE_HIDDEN:
        modes.c_lflag |= ICANON | ECHONL;
        break;
    case LINE_HIDDEN_RAW:
        modes.c_cc[VMIN] = 1;
        modes.c_cc[VTIME] = 0;
        // After Ctrl-Z a shell would turn the echo back on.
        modes.c_cc[VSUSP] = _POSIX_VDISABLE;
        break;
    }
    return modes;
}

static void show_question(int output, const char *question) {
    AUTO_LIST StringList lines = {0};
    list_split(&lines, question, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_FREE char *safe = text_escape(lines.items[i]);
        dprintf(output, "%s%s", i > 0 ? "\n" : "", safe);
    }
}

static bool await_key(const Prompt *prompt, Error *error) {
    if (prompt->cancel_fd < 0)
        return true;
    // poll reports a hang-up even where no event is asked for.
    struct pollfd watches[] = {{.fd = prompt->input, .events = POLLIN}, {.fd = prompt->cancel_fd}};
    if (platform_poll(watches, COUNT_OF(watches), -1) < 0)
        return error_errno(error, "cannot wait for the terminal");
    if (watches[1].revents)
        return error_set(error, "the program that asked has gone");
    return true;
}

// Does what the terminal would have done with a key. True if the key ends the line.
static bool edit_line(Buffer *line, unsigned char key) {
    if (key == '\r' || key == saved_modes.c_cc[VEOF])
        return true;
    if (key == saved_modes.c_cc[VKILL])
        buffer_free(line);
    else if (key != saved_modes.c_cc[VERASE])
        buffer_append(line, &key, 1);
    else if (line->length > 0)
        line->data[--line->length] = '\0';
    return false;
}

static bool read_line(const Prompt *prompt, Buffer *answer, Error *error) {
    bool is_raw = prompt->mode == LINE_HIDDEN_RAW;
    while (answer->length <= prompt->limit) {
        if (!await_key(prompt, error))
            return false;
        unsigned char key = 0;
        ssize_t count = read(prompt->input, &key, 1);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return error_errno(error, "cannot read the terminal");
        if (count == 0 && !is_raw)
            return error_set(error, "no answer was given");
        if (count == 0 || key == '\n')
            return true;
        if (!is_raw)
            buffer_append(answer, &key, 1);
        else if (edit_line(answer, key))
            return true;
    }
    return error_set(error, "over the limit of %zu bytes", prompt->limit);
}

static bool ask(const Prompt *prompt, const char *question, Buffer *answer, Error *error) {
    if (tcgetattr(prompt->input, &saved_modes) != 0)
        return error_errno(error, "cannot read the terminal's modes");
    saved_terminal = prompt->input;
    if (prompt->cancel_fd < 0)
        for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
            signal(fatal_signals[i], restore_and_die);
    // The echo goes off before the question appears, and what was typed ahead, which has been shown, is dropped.
    struct termios modes = modes_for(prompt->mode);
    if (tcsetattr(prompt->input, TCSAFLUSH, &modes) != 0)
        return error_errno(error, "cannot turn the terminal's echo off");
    show_question(prompt->output, question);
    bool answered = read_line(prompt, answer, error);
    if (prompt->mode == LINE_HIDDEN_RAW) {
        // The rest of a pasted secret is dropped, or the shell would read it.
        tcsetattr(prompt->input, TCSAFLUSH, &saved_modes);
        dprintf(prompt->output, "\n");
    } else {
        tcsetattr(prompt->input, TCSANOW, &saved_modes);
    }
    return answered;
}

bool prompt_on_input(const char *question, size_t limit, Buffer *answer, Error *error) {
    Prompt prompt = {
        .input = STDIN_FILENO,
        .output = STDERR_FILENO,
        .mode = LINE_HIDDEN_RAW,
        .limit = limit,
        .cancel_fd = -1,
    };
    return ask(&prompt, question, answer, error);
}

// A job in the background would be stopped as soon as it read.
static int open_foreground_terminal(void) {
    AUTO_CLOSE int fd = open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return -1;
    if (tcgetpgrp(fd) != getpgrp())
        return -1;
    return descriptor_take(&fd);
}

bool prompt_on_terminal(const char *question, bool shows_answer, Buffer *answer) {
    AUTO_CLOSE int terminal = open_foreground_terminal();
    if (terminal < 0)
        return false;
    Prompt prompt = {
        .input = terminal,
        .output = terminal,
        .mode = shows_answer ? LINE_SHOWN : LINE_HIDDEN,
        .limit = TERMINAL_LINE_MAX_BYTES,
        .cancel_fd = STDIN_FILENO,
    };
    return ask(&prompt, question, answer, &(Error){0});
}

bool prompt_has_terminal(void) {
    AUTO_CLOSE int terminal = open_foreground_terminal();
    return terminal >= 0;
}
