// Follows the escape sequences that pass to or from a terminal, however they are split, and holds no byte back.
#pragma once

#include "lib/base/buffer.h"

// Start one as {0}, for each direction.
typedef struct {
    int state;
    unsigned number;
    unsigned named, changed; // a bit for each private mode that we track
} Escapes;

// Cancels each request to read the clipboard. Writing to it passes.
void escapes_filter_output(Escapes *escapes, Buffer *bytes);
// Drops the contents of a terminal's answer to such a request, in case one reached it some other way.
void escapes_filter_input(Escapes *escapes, Buffer *bytes);
bool escapes_in_sequence(const Escapes *escapes);
bool escapes_on_second_screen(const Escapes *escapes);
// Appends what brings another terminal to the modes that the output has set.
void escapes_redo(const Escapes *escapes, Buffer *bytes);
// Appends what puts back the modes that the output left changed: the screen, the cursor, the mouse.
void escapes_undo(Escapes *escapes, Buffer *bytes);
