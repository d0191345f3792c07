// The filter between a command's output and a terminal. It parses by the grammar of ECMA-48, holds each sequence back
// until it is whole, and writes it afresh if cli/tty/sequences.h knows it. So the terminal never has a sequence half
// open, and never sees a spelling that it might read differently from us.
#pragma once

#include "cli/tty/display.h"

// Where the next character falls.
typedef enum {
    ESCAPES_IN_TEXT,
    ESCAPES_AFTER_ESCAPE, // and after any intermediate bytes
    ESCAPES_IN_CSI,
    ESCAPES_IN_STRING,    // OSC, DCS, APC, PM, SOS, or a title for GNU screen
    ESCAPES_AFTER_STRING, // an escape character has come in one
} EscapesState;

// Start one with escapes_new, or as {0}.
typedef struct {
    bool is_interactive; // the command has the terminal for its own, so it may ask questions and write the clipboard
    bool is_eight_bit;   // the terminal does not use UTF-8
    Display display;

    // Only escapes.c uses the rest.
    EscapesState state;
    char introducer;  // as it would follow an escape character: '[' for CSI, ']' for OSC
    bool began_as_c1; // the introducer was a single character
    bool is_spoilt;   // the sequence is too long, or holds bytes that are no character
    Buffer body;      // what has followed the introducer
    char partial[4];  // the first bytes of a UTF-8 character
    size_t partial_length;
} Escapes;

// Takes the terminal's encoding from the caller's locale.
Escapes escapes_new(bool is_interactive);
// Replaces `bytes` with what may go to the terminal now.
void escapes_filter(Escapes *escapes, Buffer *bytes);
// Only notes what the bytes change, for output that will be filtered further on.
void escapes_follow(Escapes *escapes, const char *bytes, size_t size);
// For output that was only followed: appends what cancels a sequence that it has left open.
void escapes_cancel(Escapes *escapes, Buffer *bytes);
// Appends any text that was held back, and what puts the terminal back as it was. Frees what the filter holds.
void escapes_end(Escapes *escapes, Buffer *bytes);
void escapes_free(Escapes *escapes);
