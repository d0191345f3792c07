// Joins the caller's terminal to the command's own. The caller's never enters the sandbox.
#pragma once

#include "cli/tty/relay.h"

// Fills in the modes and the size.
void terminal_describe(StreamLayout *layout);
// Takes `master` over.
void terminal_begin(const StreamLayout *layout, int master, RelayTap *tap);
// False if no terminal is joined, or standard error is not on it.
bool terminal_notice(const char *text);
// Rings the bell and sends a desktop notification, which draw nothing, so it need not wait for a full-screen program.
void terminal_alert(const char *text);
// For a master that is a socket to a terminal elsewhere: that terminal's local modes.
void terminal_tell_modes(tcflag_t modes);
void terminal_end(void);
