// The escape sequences that may reach a terminal. Any that is not listed in sequences.c or sequences_osc.c is dropped.
// Names and numbers are those of ECMA-48 and of xterm's "Control Sequences".
#pragma once

#include "cli/tty/display.h"

typedef enum {
    SEQUENCE_UNKNOWN,
    SEQUENCE_OUTPUT,      // draws, or sets a mode
    SEQUENCE_INTERACTIVE, // asks a question whose answer the asker cannot word, or writes the clipboard
} SequenceKind;

// Each is given what follows the introducer, without a string's terminator. That holds no control character. They note
// in `display` what the sequence changes.
SequenceKind sequence_judge_escape(const char *body, Display *display);
// Takes the unknown modes out of a list of modes.
SequenceKind sequence_judge_csi(Buffer *body, Display *display);
// A short cut for the commonest sequence. If `bytes` starts with a whole, short one that sets colours or attributes,
// its length; else 0.
size_t sequence_attributes_length(const char *bytes, size_t size, Display *display);
SequenceKind sequence_judge_dcs(const char *body);
SequenceKind sequence_judge_osc(const char *body, Display *display);
