#include "cli/tty/escapes.h"

#include <ctype.h>

#include "lib/base/text.h"

enum { BELL = 0x07, CANCEL = 0x18, SUBSTITUTE = 0x1a, ESCAPE = 0x1b, DELETE = 0x7f, EIGHT_BIT_OSC = 0x9d };
enum { CLIPBOARD = 52, KITTY_CLIPBOARD = 5522, CURSOR_SHOWN = 25, SECOND_SCREEN_BITS = 7 };
enum { IN_TEXT, AFTER_ESCAPE, AFTER_CSI, IN_PRIVATE_MODES, IN_OSC_NUMBER, IN_CLIPBOARD };

// The second screen in its three forms, the cursor, cursor keys, the mouse, focus, bracketed paste, held drawing.
static const unsigned modes[] = {1049, 1047, 47, CURSOR_SHOWN, 1, 1000, 1002, 1003, 1006, 1004, 2004, 2026};

static void step_private_modes(Escapes *escapes, unsigned char byte) {
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        escapes->named |= (unsigned)(modes[i] == escapes->number) << i;
        bool to_default = (byte == 'h') == (modes[i] == CURSOR_SHOWN);
        if ((byte == 'h' || byte == 'l') && escapes->named >> i & 1)
            escapes->changed = to_default ? escapes->changed & ~(1U << i) : escapes->changed | 1U << i;
    }
    escapes->number = 0;
    escapes->state = byte == ';' ? IN_PRIVATE_MODES : IN_TEXT;
}

static void step(Escapes *escapes, unsigned char byte) {
    int state = escapes->state;
    if (byte == ESCAPE || byte == EIGHT_BIT_OSC) {
        // Inside a clipboard sequence a terminal may not take the 8-bit form as a new start, so neither do we.
        if (byte == ESCAPE || state != IN_CLIPBOARD)
            *escapes = (Escapes){byte == ESCAPE ? AFTER_ESCAPE : IN_OSC_NUMBER, .changed = escapes->changed};
    } else if (byte == CANCEL || byte == SUBSTITUTE || (byte == BELL && state >= IN_OSC_NUMBER)) {
        escapes->state = IN_TEXT;
    } else if (state == IN_TEXT || state == IN_CLIPBOARD || byte < ' ' || byte == DELETE) {
        return; // a control character does not end a sequence
    } else if (state == AFTER_ESCAPE) {
        escapes->state = byte == ']' ? IN_OSC_NUMBER : byte == '[' ? AFTER_CSI : IN_TEXT;
    } else if (state == AFTER_CSI) {
        escapes->state = byte == '?' ? IN_PRIVATE_MODES : IN_TEXT;
    } else if (isdigit(byte)) {
        escapes->number = escapes->number * 10 + byte - '0';
    } else if (state == IN_PRIVATE_MODES) {
        step_private_modes(escapes, byte);
    } else {
        bool clipboard = byte == ';' && (escapes->number == CLIPBOARD || escapes->number == KITTY_CLIPBOARD);
        escapes->state = clipboard ? IN_CLIPBOARD : IN_TEXT;
    }
}

void escapes_filter_output(Escapes *escapes, Buffer *bytes) {
    for (size_t i = 0; i < bytes->length; i++) {
        if (escapes->state == IN_CLIPBOARD && (bytes->data[i] == '?' || escapes->number == KITTY_CLIPBOARD))
            bytes->data[i] = CANCEL;
        step(escapes, (unsigned char)bytes->data[i]);
    }
}

void escapes_filter_input(Escapes *escapes, Buffer *bytes) {
    size_t kept = 0;
    for (size_t i = 0; i < bytes->length; i++) {
        unsigned char byte = (unsigned char)bytes->data[i];
        // Anything that an answer cannot hold ends it, so that a stray key cannot lock the keyboard.
        if (escapes->state == IN_CLIPBOARD && isgraph(byte))
            continue;
        if (escapes->state == IN_CLIPBOARD)
            escapes->state = IN_TEXT;
        step(escapes, byte);
        bytes->data[kept++] = (char)byte;
    }
    bytes->length = 0;
    if (bytes->data)
        buffer_commit(bytes, kept);
}

bool escapes_in_sequence(const Escapes *escapes) {
    return escapes->state != IN_TEXT && (escapes->state != IN_OSC_NUMBER || escapes->number);
}

bool escapes_on_second_screen(const Escapes *escapes) {
    return escapes->changed & SECOND_SCREEN_BITS;
}

void escapes_redo(const Escapes *escapes, Buffer *bytes) {
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (escapes->changed >> i & 1)
            text_append(bytes, "\033[?%u%c", modes[i], modes[i] == CURSOR_SHOWN ? 'l' : 'h');
}

void escapes_undo(Escapes *escapes, Buffer *bytes) {
    // A sequence left open could be finished by what is printed next.
    if (escapes_in_sequence(escapes))
        text_append(bytes, "%c", CANCEL);
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (escapes->changed >> i & 1)
            text_append(bytes, "\033[?%u%c", modes[i], modes[i] == CURSOR_SHOWN ? 'h' : 'l');
    *escapes = (Escapes){0};
}
