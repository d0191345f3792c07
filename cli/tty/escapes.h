// Follows the escape sequences that pass to or from a terminal, however they are split, and holds no byte back.
#pragma once

#include "lib/base/buffer.h"

// Where in a sequence the next byte falls. CSI is "ESC [", and OSC is "ESC ]".
typedef enum {
    ESCAPES_IN_TEXT,
    ESCAPES_AFTER_ESCAPE,
    ESCAPES_AFTER_CSI,
    ESCAPES_IN_PRIVATE_MODES, // after "CSI ?"
    ESCAPES_IN_OSC_NUMBER,
    ESCAPES_IN_CLIPBOARD, // after "OSC 52 ;", or kitty's "OSC 5522 ;"
} EscapesState;

// Start one as {0}, for each direction.
typedef struct {
    EscapesState state;
    unsigned number; // the digits read so far
    // Each has a bit for each private mode that we track.
    unsigned named;   // those that the current sequence has listed
    unsigned changed; // those that differ from a terminal's default
} Escapes;

// Cancels each request to read the clipboard. Writing to it passes.
void escapes_filter_output(Escapes *escapes, Buffer *bytes);
// Drops the contents of a terminal's answer to such a request, in case one reached it some other way.
void escapes_filter_input(Escapes *escapes, Buffer *bytes);
bool escapes_in_sequence(const Escapes *escapes);
bool escapes_on_alternate_screen(const Escapes *escapes);
// Appends what brings another terminal to the modes that the output has set.
void escapes_redo(const Escapes *escapes, Buffer *bytes);
// Appends what puts back the modes that the output left changed: the screen, the cursor, the mouse.
void escapes_undo(Escapes *escapes, Buffer *bytes);
