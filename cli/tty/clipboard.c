#include "cli/tty/clipboard.h"

#include <ctype.h>

enum { ESCAPE = 0x1b, EIGHT_BIT_OSC = 0x9d, OSC_CLIPBOARD = 52, OSC_KITTY_CLIPBOARD = 5522 };

static void step(ClipboardFilter *filter, unsigned char byte) {
    bool in_number = filter->state == CLIPBOARD_IN_NUMBER;
    bool names_clipboard = filter->number == OSC_CLIPBOARD || filter->number == OSC_KITTY_CLIPBOARD;
    if (byte == ESCAPE)
        filter->state = CLIPBOARD_AFTER_ESCAPE;
    else if (byte == EIGHT_BIT_OSC || (byte == ']' && filter->state == CLIPBOARD_AFTER_ESCAPE))
        *filter = (ClipboardFilter){.state = CLIPBOARD_IN_NUMBER};
    else if (in_number && isdigit(byte))
        filter->number = filter->number * 10 + byte - '0';
    else if (in_number && byte == ';' && names_clipboard)
        filter->state = CLIPBOARD_IN_ANSWER;
    else
        filter->state = CLIPBOARD_IN_KEYS;
}

void clipboard_filter(ClipboardFilter *filter, Buffer *keys) {
    size_t kept = 0;
    for (size_t i = 0; i < keys->length; i++) {
        unsigned char byte = (unsigned char)keys->data[i];
        // Anything that an answer cannot hold ends it, so that a stray key cannot lock the keyboard.
        if (filter->state == CLIPBOARD_IN_ANSWER && isgraph(byte))
            continue;
        step(filter, byte);
        keys->data[kept++] = (char)byte;
    }
    keys->length = kept;
    if (keys->data)
        keys->data[kept] = '\0';
}
