#include "cli/tty/escapes.h"

#include <ctype.h>

#include "lib/base/text.h"

enum { BELL = 0x07, CANCEL = 0x18, SUBSTITUTE = 0x1a, ESCAPE = 0x1b, DELETE = 0x7f, EIGHT_BIT_OSC = 0x9d };
enum { OSC_CLIPBOARD = 52, OSC_KITTY_CLIPBOARD = 5522 };
// The only one of the modes below that is on by default.
enum { MODE_CURSOR_SHOWN = 25 };

// "CSI ? number h" turns a private mode on, and "CSI ? number l" turns it off. Its index here is its bit in Escapes.
static const unsigned modes[] = {
    1049,              // the alternate screen,
    1047,              // in its
    47,                // three forms
    MODE_CURSOR_SHOWN, // the cursor is visible
    1,                 // application cursor keys
    1000,              // the mouse: clicks,
    1002,              // drags,
    1003,              // all motion,
    1006,              // and the form of its reports
    1004,              // reports of focus
    2004,              // bracketed paste
    2026,              // synchronised output, which holds drawing back
};
enum { ALTERNATE_SCREEN_BITS = 1U << 0 | 1U << 1 | 1U << 2 };

// `byte` ends a number: ';' before another, and 'h' or 'l' to set or reset all that were listed.
static void step_private_modes(Escapes *escapes, unsigned char byte) {
    bool applies = byte == 'h' || byte == 'l';
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        unsigned bit = 1U << i;
        if (modes[i] == escapes->number)
            escapes->named |= bit;
        if (!applies || !(escapes->named & bit))
            continue;
        bool turns_on = byte == 'h';
        bool is_on_by_default = modes[i] == MODE_CURSOR_SHOWN;
        if (turns_on == is_on_by_default)
            escapes->changed &= ~bit;
        else
            escapes->changed |= bit;
    }
    escapes->number = 0;
    escapes->state = byte == ';' ? ESCAPES_IN_PRIVATE_MODES : ESCAPES_IN_TEXT;
}

static void begin_sequence(Escapes *escapes, EscapesState state) {
    *escapes = (Escapes){.state = state, .changed = escapes->changed};
}

static void step_printable(Escapes *escapes, unsigned char byte) {
    switch (escapes->state) {
    case ESCAPES_IN_TEXT:
    case ESCAPES_IN_CLIPBOARD:
        break;
    case ESCAPES_AFTER_ESCAPE:
        if (byte == ']')
            escapes->state = ESCAPES_IN_OSC_NUMBER;
        else
            escapes->state = byte == '[' ? ESCAPES_AFTER_CSI : ESCAPES_IN_TEXT;
        break;
    case ESCAPES_AFTER_CSI:
        escapes->state = byte == '?' ? ESCAPES_IN_PRIVATE_MODES : ESCAPES_IN_TEXT;
        break;
    case ESCAPES_IN_PRIVATE_MODES:
        if (isdigit(byte))
            escapes->number = escapes->number * 10 + byte - '0';
        else
            step_private_modes(escapes, byte);
        break;
    case ESCAPES_IN_OSC_NUMBER:
        if (isdigit(byte))
            escapes->number = escapes->number * 10 + byte - '0';
        else if (byte == ';' && (escapes->number == OSC_CLIPBOARD || escapes->number == OSC_KITTY_CLIPBOARD))
            escapes->state = ESCAPES_IN_CLIPBOARD;
        else
            escapes->state = ESCAPES_IN_TEXT;
        break;
    }
}

static void step(Escapes *escapes, unsigned char byte) {
    bool in_osc = escapes->state == ESCAPES_IN_OSC_NUMBER || escapes->state == ESCAPES_IN_CLIPBOARD;
    if (byte == ESCAPE) {
        begin_sequence(escapes, ESCAPES_AFTER_ESCAPE);
    } else if (byte == EIGHT_BIT_OSC) {
        // Inside a clipboard sequence a terminal may not take the 8-bit form as a new start, so neither do we.
        if (escapes->state != ESCAPES_IN_CLIPBOARD)
            begin_sequence(escapes, ESCAPES_IN_OSC_NUMBER);
    } else if (byte == CANCEL || byte == SUBSTITUTE || (byte == BELL && in_osc)) {
        escapes->state = ESCAPES_IN_TEXT;
    } else if (byte >= ' ' && byte != DELETE) { // any other control character leaves a sequence as it is
        step_printable(escapes, byte);
    }
}

void escapes_filter_output(Escapes *escapes, Buffer *bytes) {
    for (size_t i = 0; i < bytes->length; i++) {
        // In OSC 52 a '?' asks to read. Kitty's has many ways to ask, so each of its sequences is cancelled.
        if (escapes->state == ESCAPES_IN_CLIPBOARD && (bytes->data[i] == '?' || escapes->number == OSC_KITTY_CLIPBOARD))
            bytes->data[i] = CANCEL;
        step(escapes, (unsigned char)bytes->data[i]);
    }
}

void escapes_filter_input(Escapes *escapes, Buffer *bytes) {
    size_t kept = 0;
    for (size_t i = 0; i < bytes->length; i++) {
        unsigned char byte = (unsigned char)bytes->data[i];
        if (escapes->state == ESCAPES_IN_CLIPBOARD) {
            if (isgraph(byte))
                continue;
            // Anything that an answer cannot hold ends it, so that a stray key cannot lock the keyboard.
            escapes->state = ESCAPES_IN_TEXT;
        }
        step(escapes, byte);
        bytes->data[kept++] = (char)byte;
    }
    bytes->length = kept;
    if (bytes->data)
        bytes->data[kept] = '\0';
}

bool escapes_in_sequence(const Escapes *escapes) {
    // The 8-bit OSC is also the last byte of many UTF-8 characters, so it counts only once a number has followed.
    if (escapes->state == ESCAPES_IN_OSC_NUMBER)
        return escapes->number != 0;
    return escapes->state != ESCAPES_IN_TEXT;
}

bool escapes_on_alternate_screen(const Escapes *escapes) {
    return escapes->changed & ALTERNATE_SCREEN_BITS;
}

void escapes_redo(const Escapes *escapes, Buffer *bytes) {
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (escapes->changed & 1U << i)
            text_append(bytes, "\033[?%u%c", modes[i], modes[i] == MODE_CURSOR_SHOWN ? 'l' : 'h');
}

void escapes_undo(Escapes *escapes, Buffer *bytes) {
    // A sequence left open could be finished by what is printed next.
    if (escapes_in_sequence(escapes))
        text_append(bytes, "%c", CANCEL);
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (escapes->changed & 1U << i)
            text_append(bytes, "\033[?%u%c", modes[i], modes[i] == MODE_CURSOR_SHOWN ? 'h' : 'l');
    *escapes = (Escapes){0};
}
