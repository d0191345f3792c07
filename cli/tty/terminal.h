// Joins the caller's terminal (the outer one) to the command's own (the inner one). The caller's never enters the
// sandbox.
//
// With input and output both on the outer terminal it is made raw, as ssh makes it. In a pipeline other programs may
// need it, so it is left alone and whole lines are passed on, until the command itself asks for single keys or no echo.
#pragma once

#include "cli/tty/clipboard.h"
#include "cli/tty/escapes.h"
#include "cli/tty/pump.h"
#include "lib/proto/launch.h"

// Start one with terminal_new. Only terminal.c uses the fields.
typedef struct {
    int outer, master;    // the outer terminal, and the master of the inner one; -1 while they are not joined
    bool is_exclusive;    // our input and output are both on the outer terminal
    bool shows_errors;    // so is our standard error
    bool is_raw;          // we have made the outer terminal raw
    struct termios saved; // its modes before that
    tcflag_t told_modes;  // the local modes of an inner terminal that cannot be asked
    Pump keyboard, screen;
    ClipboardFilter typed;
    Escapes shown;
    Buffer echo;        // lines that the outer terminal has echoed, and the inner one is about to echo again
    StringList notices; // waiting for the screen to be free
    Buffer alert;       // likewise
    void (*tap)(int stream, Buffer *bytes, void *context);
    void *tap_context;
} Terminal;

// Fills in the modes and the size that the inner terminal is to start with.
void terminal_describe(StreamLayout *layout);

Terminal terminal_new(void);
// Takes `master` over. `tap` sees the bytes in both directions, as a RelayTap does.
void terminal_begin(Terminal *terminal, const StreamLayout *layout, int master,
                    void (*tap)(int stream, Buffer *bytes, void *context), void *tap_context);
// False if no terminal is joined, or standard error is not on it.
bool terminal_notice(Terminal *terminal, const char *text);
// Rings the bell and sends a desktop notification, which draw nothing, so it need not wait for a full-screen program.
void terminal_alert(Terminal *terminal, const char *text);
// For a master that is a socket to a terminal elsewhere: that terminal's local modes.
void terminal_tell_modes(Terminal *terminal, tcflag_t modes);
// Whether what is typed on the outer terminal goes to the inner one key by key.
bool terminal_has_keyboard(const Terminal *terminal);
// Around a time for which this process is stopped, and the shell has the outer terminal.
void terminal_pause(Terminal *terminal);
void terminal_resume(Terminal *terminal);
// Whether the last key that any terminal of this process passed on, one by one, was Ctrl-C.
bool terminal_ended_on_interrupt(void);
void terminal_end(Terminal *terminal);
