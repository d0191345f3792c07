// The latest output of a detached session, bounded, and what it takes to show it again on another terminal.
#pragma once

#include <stdint.h>

#include "cli/tty/escapes.h"

enum { SCROLLBACK_BYTES = 1 << 20 };

// Start one as {0}.
typedef struct {
    Buffer bytes;  // between SCROLLBACK_BYTES and twice that, once there has been so much
    Escapes modes; // as the output that has been dropped left the terminal
} Scrollback;

void scrollback_add(Scrollback *scrollback, const void *bytes, size_t size);
// Appends the output for showing again: at most SCROLLBACK_BYTES, after the modes that earlier output set. Queries to
// the terminal are left out, since the answers would be typed into a program that no longer waits for them.
void scrollback_replay(Scrollback *scrollback, bool with_modes, Buffer *replay);
