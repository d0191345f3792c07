#include "cli/ui/prompt.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

static const int interruptions[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static struct termios usual;

static void restore_and_die(int number) {
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    signal(number, SIG_DFL);
    raise(number);
}

// The line is edited here, since a terminal's own editing cuts one off at 1,024 or 4,096 bytes.
static bool read_line(size_t limit, Buffer *value, Error *error) {
    for (unsigned char key = 0; value->length <= limit;) {
        ssize_t count = read(STDIN_FILENO, &key, 1);
        if (count < 0 && errno != EINTR)
            return error_errno(error, "cannot read the terminal");
        if (count == 0 || key == '\n' || key == '\r' || key == usual.c_cc[VEOF])
            return true;
        if (key == usual.c_cc[VKILL])
            buffer_free(value);
        else if (key != usual.c_cc[VERASE])
            buffer_append(value, &key, count > 0);
        else if (value->length)
            value->data[--value->length] = '\0';
    }
    return error_set(error, "over the limit of %zu bytes", limit);
}

static bool read_terminal(const char *prompt, size_t limit, Buffer *value, Error *error) {
    struct termios hidden = usual;
    hidden.c_lflag &= ~(tcflag_t)(ECHO | ICANON);
    hidden.c_cc[VMIN] = 1;
    hidden.c_cc[VTIME] = 0;
    hidden.c_cc[VSUSP] = _POSIX_VDISABLE; // a shell would turn the echo back on
    for (size_t i = 0; i < COUNT_OF(interruptions); i++)
        signal(interruptions[i], restore_and_die);
    if (tcsetattr(STDIN_FILENO, TCSAFLUSH, &hidden) != 0)
        return error_errno(error, "cannot turn the terminal's echo off");
    fputs(prompt, stderr);
    bool typed = read_line(limit, value, error);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    fputc('\n', stderr);
    return typed;
}

bool prompt_hidden(const char *prompt, size_t limit, Buffer *value, Error *error) {
    if (tcgetattr(STDIN_FILENO, &usual) == 0 ? !read_terminal(prompt, limit, value, error)
                                             : !file_read_descriptor(STDIN_FILENO, limit, value, error))
        return error_wrap(error, "the value");
    if (strlen(buffer_text(value)) != value->length)
        return error_set(error, "the value holds a NUL byte; if it comes from a file, save that as UTF-8");
    size_t mark = text_mark_length(buffer_text(value));
    if (value->length)
        buffer_consume(value, mark + strspn(value->data + mark, " \t\r\n"));
    while (value->length && isspace((unsigned char)value->data[value->length - 1]))
        value->data[--value->length] = '\0';
    return true;
}
