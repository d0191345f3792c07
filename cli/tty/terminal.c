#include "cli/tty/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/text.h"

enum { UPDATE_INTERVAL_MS = 100, MAX_HELD_NOTICES = 100 };

static bool last_key_interrupts;

// One of our standard streams that is on the outer terminal.
static int outer_stream(const StreamLayout *layout) {
    if (layout->is_terminal[STREAM_OUTPUT])
        return STDOUT_FILENO;
    if (layout->is_terminal[STREAM_ERRORS])
        return STDERR_FILENO;
    return STDIN_FILENO;
}

static bool is_exclusive(const StreamLayout *layout) {
    return layout->is_terminal[STREAM_INPUT] && layout->is_terminal[STREAM_OUTPUT];
}

// A terminal that does not control us has no background.
static bool in_foreground(int fd) {
    pid_t group = tcgetpgrp(fd);
    return group <= 0 || group == getpgrp();
}

void terminal_describe(StreamLayout *layout) {
    int fd = outer_stream(layout);
    tcgetattr(fd, &layout->modes);
    ioctl(fd, TIOCGWINSZ, &layout->size);
    if (is_exclusive(layout) && in_foreground(fd))
        return;
    // The modes may be another program's, such as a pager's or the shell's line editor's.
    layout->modes.c_lflag |= ICANON | ECHO | ISIG;
    layout->modes.c_iflag |= ICRNL;
    // The outer terminal then goes on processing output, which must not be done twice.
    if (!is_exclusive(layout))
        layout->modes.c_oflag &= ~(tcflag_t)OPOST;
}

Terminal terminal_new(void) {
    return (Terminal){.outer = -1, .master = -1, .told_modes = ICANON | ECHO | ISIG};
}

static void enter_raw_mode(Terminal *terminal) {
    if (terminal->is_raw)
        return;
    if (tcgetattr(terminal->outer, &terminal->saved) != 0)
        return;
    struct termios modes = terminal->saved;
    cfmakeraw(&modes);
    if (!terminal->is_exclusive)
        modes.c_oflag = terminal->saved.c_oflag;
    terminal->is_raw = true;
    tcsetattr(terminal->outer, TCSANOW, &modes);
}

static void leave_raw_mode(Terminal *terminal) {
    if (!terminal->is_raw)
        return;
    terminal->is_raw = false;
    tcsetattr(terminal->outer, TCSANOW, &terminal->saved);
}

// Whether the outer terminal or the master has all of these local modes.
static bool has_modes(const Terminal *terminal, int fd, tcflag_t wanted) {
    struct termios modes;
    if (tcgetattr(fd, &modes) != 0)
        modes.c_lflag = terminal->told_modes;
    return (modes.c_lflag & wanted) == wanted;
}

static void print_notices(Terminal *terminal) {
    for (size_t i = 0; i < terminal->notices.count; i++) {
        output_notice("%s", terminal->notices.items[i]);
        if (terminal->is_raw && terminal->is_exclusive)
            fputs("\r", stderr);
    }
    list_free(&terminal->notices);
}

static void print_notices_if_free(Terminal *terminal) {
    if (!terminal->notices.count || terminal->screen.pending.length)
        return;
    // A program that draws the whole screen uses the alternate one, or takes Ctrl-C for itself. A line editor does not.
    if (display_on_alternate_screen(&terminal->shown.display) || !has_modes(terminal, terminal->master, ISIG))
        return;
    AUTO_BUFFER Buffer resets = {0};
    display_make_legible(&terminal->shown.display, &resets);
    descriptor_write_all(terminal->outer, resets.data, resets.length);
    print_notices(terminal);
}

// Output that is half written may have stopped in the middle of a sequence.
static void send_alert_if_free(Terminal *terminal) {
    if (!terminal->alert.length || terminal->screen.pending.length)
        return;
    descriptor_write_all(terminal->outer, terminal->alert.data, terminal->alert.length);
    buffer_free(&terminal->alert);
}

// Matches the outer terminal's mode to what the command wants. Returns whether what is typed there is now ours to read.
static bool claim_keyboard(Terminal *terminal) {
    if (!in_foreground(terminal->outer))
        return false;
    if (terminal->is_exclusive || !has_modes(terminal, terminal->master, ICANON | ECHO))
        enter_raw_mode(terminal);
    else
        leave_raw_mode(terminal);
    // If it takes single keys and we did not ask for that, they are for another program, such as a pager.
    return terminal->is_raw || has_modes(terminal, terminal->outer, ICANON);
}

// Nothing tells us when a terminal's modes change or the screen comes free, so this repeats while that matters.
static void update(void *context) {
    Terminal *terminal = context;
    if (terminal->master < 0)
        return;
    if (!claim_keyboard(terminal))
        pump_stop(&terminal->keyboard);
    else if (!terminal->keyboard.running)
        pump_start(&terminal->keyboard);
    send_alert_if_free(terminal);
    print_notices_if_free(terminal);
    bool mode_is_settled = terminal->is_exclusive && terminal->is_raw;
    if (!mode_is_settled || terminal->notices.count || terminal->alert.length)
        loop_after(UPDATE_INTERVAL_MS, update, terminal);
}

static void filter_keys(Pump *pump, Buffer *bytes) {
    Terminal *terminal = pump->context;
    clipboard_filter(&terminal->typed, bytes);
    terminal->tap(STREAM_INPUT, bytes, terminal->tap_context);
    if (terminal->is_raw && bytes->length > 0)
        last_key_interrupts = (cc_t)bytes->data[bytes->length - 1] == terminal->saved.c_cc[VINTR];
    if (!terminal->is_raw && has_modes(terminal, terminal->master, ECHO))
        buffer_append(&terminal->echo, bytes->data, bytes->length);
}

// Drops the inner terminal's echo of what the outer one has shown already.
static void drop_second_echo(Buffer *echo, Buffer *bytes) {
    size_t same = 0;
    while (same < echo->length && same < bytes->length && echo->data[same] == bytes->data[same])
        same++;
    // Once anything else has come, the rest of the echo is no longer looked for.
    bool has_other_output = same < bytes->length;
    buffer_consume(echo, has_other_output ? echo->length : same);
    buffer_consume(bytes, same);
}

static void filter_screen(Pump *pump, Buffer *bytes) {
    Terminal *terminal = pump->context;
    drop_second_echo(&terminal->echo, bytes);
    terminal->tap(STREAM_TERMINAL, bytes, terminal->tap_context);
    escapes_filter(&terminal->shown, bytes);
    // Before a prompt for a password shows, echo must be off.
    if (!terminal->is_exclusive && pump->running)
        update(terminal);
}

// The caller's terminal has gone, so the command's goes too.
static void hang_up(Terminal *terminal) {
    pump_stop(&terminal->keyboard);
    pump_stop(&terminal->screen);
    descriptor_close(&terminal->master);
}

// A read gave nothing: the terminal has gone, Ctrl-D was typed, or we are in the background.
static void end_of_keys(Pump *pump) {
    Terminal *terminal = pump->context;
    struct termios modes;
    if (tcgetattr(terminal->outer, &modes) != 0) {
        hang_up(terminal);
        return;
    }
    // If the master cannot be asked for its end-of-file key, the outer terminal's stands in.
    tcgetattr(terminal->master, &modes);
    if (!terminal->is_raw)
        (void)!write(terminal->master, &modes.c_cc[VEOF], 1);
    loop_after(terminal->is_raw ? UPDATE_INTERVAL_MS : 0, update, terminal);
}

static void end_of_screen(Pump *pump) {
    if (pump->failure)
        hang_up(pump->context);
}

static void pass_size(int signal, void *context) {
    const Terminal *terminal = context;
    struct winsize size;
    if (ioctl(terminal->outer, TIOCGWINSZ, &size) == 0)
        ioctl(terminal->master, TIOCSWINSZ, &size);
}

bool terminal_has_keyboard(const Terminal *terminal) {
    return terminal->master >= 0 && terminal->is_raw;
}

// What the command wrote as it stopped may be what gives the screen back.
void terminal_pause(Terminal *terminal) {
    if (terminal->master < 0)
        return;
    pump_drain(&terminal->screen);
    pump_start(&terminal->screen);
    AUTO_BUFFER Buffer resets = {0};
    display_make_legible(&terminal->shown.display, &resets);
    descriptor_write_all(terminal->outer, resets.data, resets.length);
    leave_raw_mode(terminal);
}

void terminal_resume(Terminal *terminal) {
    if (terminal->master < 0)
        return;
    // If something else stopped us, the shell has since put its own modes back.
    if (!in_foreground(terminal->outer) || has_modes(terminal, terminal->outer, ICANON))
        terminal->is_raw = false;
    pass_size(SIGWINCH, terminal);
    update(terminal);
}

static void suspend(int signal, void *context) {
    terminal_pause(context);
    raise(SIGSTOP);
}

static void resume(int signal, void *context) {
    terminal_resume(context);
}

bool terminal_ended_on_interrupt(void) {
    return last_key_interrupts;
}

// Our own opening of the terminal can be non-blocking without affecting anyone else's. A duplicate is second best.
static int open_outer(int stream) {
    bool is_controlling = tcgetpgrp(stream) > 0;
    if (is_controlling) {
        int own = open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC);
        if (own >= 0)
            return own;
    }
    return fcntl(stream, F_DUPFD_CLOEXEC, 0);
}

void terminal_begin(Terminal *terminal, const StreamLayout *layout, int master,
                    void (*tap)(int stream, Buffer *bytes, void *context), void *tap_context) {
    int outer = open_outer(outer_stream(layout));
    terminal->outer = outer;
    terminal->master = master;
    terminal->is_exclusive = is_exclusive(layout);
    terminal->shows_errors = layout->is_terminal[STREAM_ERRORS];
    terminal->shown = escapes_new(true);
    terminal->tap = tap;
    terminal->tap_context = tap_context;
    terminal->keyboard =
        (Pump){.from = outer, .to = master, .filter = filter_keys, .on_end = end_of_keys, .context = terminal};
    terminal->screen =
        (Pump){.from = master, .to = outer, .filter = filter_screen, .on_end = end_of_screen, .context = terminal};
    descriptor_set_nonblocking(master);
    // A read from the background then fails, instead of stopping us.
    signal(SIGTTIN, SIG_IGN);
    loop_on_signal(SIGWINCH, pass_size, terminal);
    loop_on_signal(SIGTSTP, suspend, terminal);
    loop_on_signal(SIGCONT, resume, terminal);
    pump_start(&terminal->screen);
    resume(SIGCONT, terminal);
}

bool terminal_notice(Terminal *terminal, const char *text) {
    if (terminal->master < 0 || !terminal->shows_errors)
        return false;
    if (terminal->notices.count < MAX_HELD_NOTICES)
        list_add(&terminal->notices, text);
    update(terminal);
    return true;
}

void terminal_alert(Terminal *terminal, const char *text) {
    buffer_free(&terminal->alert);
    if (terminal->master < 0)
        return;
    AUTO_FREE char *safe = text_escape(text);
    // OSC 9 is the notification, which the first bell ends.
    text_append(&terminal->alert, "\033]9;%s\a\a", safe);
    update(terminal);
}

void terminal_tell_modes(Terminal *terminal, tcflag_t modes) {
    terminal->told_modes = modes;
    update(terminal);
}

void terminal_end(Terminal *terminal) {
    if (terminal->outer < 0)
        return;
    loop_cancel(update, terminal);
    pump_stop(&terminal->keyboard);
    pump_drain(&terminal->screen);
    AUTO_BUFFER Buffer undoing = {0};
    escapes_end(&terminal->shown, &undoing);
    descriptor_write_all(terminal->outer, undoing.data, undoing.length);
    leave_raw_mode(terminal);
    print_notices(terminal);
    buffer_free(&terminal->keyboard.pending);
    buffer_free(&terminal->echo);
    buffer_free(&terminal->alert);
    descriptor_close(&terminal->master);
    descriptor_close(&terminal->outer);
}
