// What a command's output has changed in a terminal that would outlast the command, and how to change it back.
#pragma once

#include <stdint.h>

#include "lib/base/buffer.h"

// Once one of these has been used it counts as changed for good, since a terminal can save most of them with the cursor
// and bring them back later.
typedef enum {
    DISPLAY_ATTRIBUTES = 1 << 0, // colours, bold, conceal
    DISPLAY_CHARACTER_SET = 1 << 1,
    DISPLAY_SCROLL_REGION = 1 << 2,
    DISPLAY_WRAPPING = 1 << 3,
    DISPLAY_INSERTING = 1 << 4,
    DISPLAY_HYPERLINK = 1 << 5,
    DISPLAY_KEYPAD = 1 << 6,
    DISPLAY_XTERM_KEYS = 1 << 7, // modifyOtherKeys
    DISPLAY_KITTY_KEYS = 1 << 8,
} DisplaySetting;

// A terminal has a palette, and ten "dynamic" colours: of text, the background, the cursor and so on.
enum { DISPLAY_PALETTE_SIZE = 256, DISPLAY_FIRST_DYNAMIC = 10, DISPLAY_DYNAMIC_COUNT = 10 };

// Start one as {0}.
typedef struct {
    unsigned settings; // of DisplaySetting
    uint64_t modes;    // a bit for each private mode that differs from a terminal's default
    // The colours that have been redefined.
    bool palette[DISPLAY_PALETTE_SIZE], dynamic[DISPLAY_DYNAMIC_COUNT];
} Display;

// Notes "CSI ? number h" or "CSI ? number l". False if the mode is not a known one.
bool display_set_mode(Display *display, unsigned number, bool is_on);
bool display_on_alternate_screen(const Display *display);
// Appends what brings another terminal to the same modes.
void display_redo(const Display *display, Buffer *bytes);
// Appends what makes the text that follows readable. The modes of the keyboard and the mouse stay as they are.
void display_make_legible(Display *display, Buffer *bytes);
// Appends what puts everything back.
void display_undo(Display *display, Buffer *bytes);
