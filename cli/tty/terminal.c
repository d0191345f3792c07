// With input and output both on the terminal it is made raw, as ssh makes it. In a pipeline other programs may need it,
// so it is left alone, and whole lines are passed on, until the command itself asks for single keys or no echo.
#include "cli/tty/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/tty/escapes.h"
#include "cli/tty/pump.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/text.h"

enum { REVIEW_MS = 100, MAX_HELD_NOTICES = 100 };

static struct {
    int outer, master;
    bool exclusive, raw, shows_errors;
    struct termios saved;
    Pump keyboard, screen;
    Escapes typed, shown;
    Buffer echo; // lines that the outer terminal has echoed, and the inner one is about to
    StringList notices;
    Buffer alert;
    RelayTap *tap;
    tcflag_t told; // the local modes of a master that cannot be asked
} terminal = {.outer = -1, .master = -1, .told = ICANON | ECHO | ISIG};

static int first_terminal(const StreamLayout *layout) {
    return layout->is_terminal[STREAM_OUTPUT] ? STREAM_OUTPUT : layout->is_terminal[STREAM_ERRORS] ? STREAM_ERRORS : 0;
}

static bool is_exclusive(const StreamLayout *layout) {
    return layout->is_terminal[STREAM_INPUT] && layout->is_terminal[STREAM_OUTPUT];
}

static bool in_foreground(int fd) {
    pid_t group = tcgetpgrp(fd);
    return group <= 0 || group == getpgrp();
}

void terminal_describe(StreamLayout *layout) {
    int fd = first_terminal(layout);
    tcgetattr(fd, &layout->modes);
    ioctl(fd, TIOCGWINSZ, &layout->size);
    if (is_exclusive(layout) && in_foreground(fd))
        return;
    // The modes may be another program's, such as a pager's or the shell's line editor's.
    layout->modes.c_lflag |= ICANON | ECHO | ISIG;
    layout->modes.c_iflag |= ICRNL;
    if (!is_exclusive(layout))
        layout->modes.c_oflag &= ~(tcflag_t)OPOST;
}

static void set_raw(bool raw) {
    if (raw == terminal.raw || (raw && tcgetattr(terminal.outer, &terminal.saved) != 0))
        return;
    struct termios modes = terminal.saved;
    if (raw)
        cfmakeraw(&modes);
    if (!terminal.exclusive)
        modes.c_oflag = terminal.saved.c_oflag;
    terminal.raw = raw;
    tcsetattr(terminal.outer, TCSANOW, &modes);
}

static tcflag_t local_modes(int fd) {
    struct termios modes;
    return tcgetattr(fd, &modes) == 0 ? modes.c_lflag : terminal.told;
}

static void print_notices(void) {
    for (size_t i = 0; i < terminal.notices.count; i++) {
        output_notice("%s", terminal.notices.items[i]);
        fputs(terminal.raw && terminal.exclusive ? "\r" : "", stderr);
    }
    list_free(&terminal.notices);
}

// A line editor keeps ISIG. A program that draws the screen takes Ctrl-C for itself, or uses the second screen.
static void print_notices_if_free(void) {
    if (terminal.notices.count && !terminal.screen.pending.length && !escapes_on_second_screen(&terminal.shown) &&
        local_modes(terminal.master) & ISIG)
        print_notices();
}

// Never in the middle of one of the command's own sequences.
static void send_alert_if_free(void) {
    if (!terminal.alert.length || terminal.screen.pending.length || escapes_in_sequence(&terminal.shown))
        return;
    descriptor_write_all(terminal.outer, terminal.alert.data, terminal.alert.length);
    buffer_free(&terminal.alert);
}

static void review(void *context) {
    if (terminal.master < 0)
        return;
    bool foreground = in_foreground(terminal.outer);
    bool wants_keys = terminal.exclusive || (local_modes(terminal.master) & (ICANON | ECHO)) != (ICANON | ECHO);
    if (foreground)
        set_raw(wants_keys);
    bool ours = foreground && (terminal.raw || local_modes(terminal.outer) & ICANON);
    if (ours != terminal.keyboard.running)
        (ours ? pump_start : pump_stop)(&terminal.keyboard);
    send_alert_if_free();
    print_notices_if_free();
    if (!terminal.exclusive || !terminal.raw || terminal.notices.count || terminal.alert.length)
        loop_after(REVIEW_MS, review, NULL);
}

static void filter_keys(Pump *pump, Buffer *bytes) {
    escapes_filter_input(&terminal.typed, bytes);
    terminal.tap(STREAM_INPUT, bytes, NULL);
    if (!terminal.raw && local_modes(terminal.master) & ECHO)
        buffer_append(&terminal.echo, bytes->data, bytes->length);
}

static void filter_screen(Pump *pump, Buffer *bytes) {
    size_t same = 0;
    while (same < terminal.echo.length && same < bytes->length && terminal.echo.data[same] == bytes->data[same])
        same++;
    buffer_consume(&terminal.echo, same < bytes->length ? terminal.echo.length : same);
    buffer_consume(bytes, same);
    terminal.tap(STREAM_TERMINAL, bytes, NULL);
    escapes_filter_output(&terminal.shown, bytes);
    // Before a prompt for a password shows, echo must be off.
    if (!terminal.exclusive && pump->running)
        review(NULL);
}

// The caller's terminal has gone, so the command's goes too.
static void hang_up(Pump *pump) {
    pump_stop(&terminal.keyboard);
    pump_stop(&terminal.screen);
    descriptor_close(&terminal.master);
}

static void end_of_keys(Pump *pump) {
    struct termios modes;
    if (tcgetattr(terminal.outer, &modes) != 0) {
        hang_up(pump);
        return;
    }
    tcgetattr(terminal.master, &modes);
    if (!terminal.raw)
        (void)!write(terminal.master, &modes.c_cc[VEOF], 1);
    loop_after(terminal.raw ? REVIEW_MS : 0, review, NULL);
}

static void end_of_screen(Pump *pump) {
    if (pump->failure)
        hang_up(pump);
}

static void pass_size(int signal, void *context) {
    struct winsize size;
    if (ioctl(terminal.outer, TIOCGWINSZ, &size) == 0)
        ioctl(terminal.master, TIOCSWINSZ, &size);
}

static void suspend(int signal, void *context) {
    set_raw(false);
    raise(SIGSTOP);
}

static void resume(int signal, void *context) {
    // If something else stopped us, the shell has since put its own modes back.
    terminal.raw &= in_foreground(terminal.outer) && !(local_modes(terminal.outer) & ICANON);
    pass_size(signal, context);
    review(NULL);
}

void terminal_begin(const StreamLayout *layout, int master, RelayTap *tap) {
    int fd = first_terminal(layout);
    // Our own opening of it can be made not to block, without that touching anyone else's.
    terminal.outer = tcgetpgrp(fd) > 0 ? open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;
    terminal.outer = terminal.outer >= 0 ? terminal.outer : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    terminal.master = master;
    terminal.exclusive = is_exclusive(layout);
    terminal.shows_errors = layout->is_terminal[STREAM_ERRORS];
    terminal.tap = tap;
    terminal.keyboard = (Pump){terminal.outer, master, false, filter_keys, end_of_keys};
    terminal.screen = (Pump){master, terminal.outer, false, filter_screen, end_of_screen};
    descriptor_set_nonblocking(master);
    // A read from the background then fails, instead of stopping us.
    signal(SIGTTIN, SIG_IGN);
    loop_on_signal(SIGWINCH, pass_size, NULL);
    loop_on_signal(SIGTSTP, suspend, NULL);
    loop_on_signal(SIGCONT, resume, NULL);
    pump_start(&terminal.screen);
    resume(SIGCONT, NULL);
}

bool terminal_notice(const char *text) {
    if (terminal.master < 0 || !terminal.shows_errors)
        return false;
    if (terminal.notices.count < MAX_HELD_NOTICES)
        list_add(&terminal.notices, text);
    review(NULL);
    return true;
}

void terminal_alert(const char *text) {
    AUTO_FREE char *safe = text_escape(text);
    buffer_free(&terminal.alert);
    if (terminal.master >= 0)
        text_append(&terminal.alert, "\033]9;%s\a\a", safe);
    review(NULL);
}

void terminal_tell_modes(tcflag_t modes) {
    terminal.told = modes;
    review(NULL);
}

void terminal_end(void) {
    if (terminal.outer < 0)
        return;
    loop_cancel(review, NULL);
    pump_stop(&terminal.keyboard);
    pump_drain(&terminal.screen);
    AUTO_BUFFER Buffer undoing = {0};
    escapes_undo(&terminal.shown, &undoing);
    descriptor_write_all(terminal.outer, undoing.data, undoing.length);
    set_raw(false);
    print_notices();
    buffer_free(&terminal.keyboard.pending);
    buffer_free(&terminal.echo);
    descriptor_close(&terminal.master);
    descriptor_close(&terminal.outer);
}
