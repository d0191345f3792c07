#include "cli/tty/display.h"

#include "lib/base/text.h"

#define POP_KITTY_KEYS "\033[<99u"

typedef enum {
    MODE_PLAIN,     // off by default
    MODE_ON,        // on by default
    MODE_SCREEN,    // selects the alternate screen
    MODE_OBSCURING, // while it is on, text may not show
    MODE_LEFT,      // its default is the person's own choice, or it has no lasting state, so it is not put back
} ModeKind;

enum { MODE_AUTOWRAP = 7 };

// The private modes that pass. A mode's index is its bit in Display, and they are put back in this order.
static const struct {
    unsigned number;
    ModeKind kind;
} modes[] = {
    {1049, MODE_SCREEN},
    {1047, MODE_SCREEN},
    {47, MODE_SCREEN},
    {25, MODE_ON},              // the cursor is visible
    {1, MODE_PLAIN},            // application cursor keys
    {9, MODE_PLAIN},            // the mouse: presses,
    {1000, MODE_PLAIN},         // clicks,
    {1002, MODE_PLAIN},         // drags,
    {1003, MODE_PLAIN},         // all motion,
    {1005, MODE_PLAIN},         // and four forms of its reports
    {1006, MODE_PLAIN},         //
    {1015, MODE_PLAIN},         //
    {1016, MODE_PLAIN},         //
    {1004, MODE_PLAIN},         // reports of focus
    {2004, MODE_PLAIN},         // bracketed paste
    {2031, MODE_PLAIN},         // reports of a switch between light and dark
    {2048, MODE_PLAIN},         // reports of a new size
    {7727, MODE_PLAIN},         // a sequence of its own for the Escape key
    {66, MODE_PLAIN},           // application keypad
    {5, MODE_PLAIN},            // reverse video, for a visual bell
    {6, MODE_PLAIN},            // positions count from the scroll region
    {45, MODE_PLAIN},           // backspace wraps to the line above
    {69, MODE_OBSCURING},       // left and right margins
    {2026, MODE_OBSCURING},     // synchronised output, which holds drawing back
    {MODE_AUTOWRAP, MODE_LEFT}, // put back as DISPLAY_WRAPPING
    {12, MODE_LEFT},            // the cursor blinks
    {1007, MODE_LEFT},          // the wheel sends cursor keys
    {1034, MODE_LEFT},          // what Meta and Alt send
    {1036, MODE_LEFT},          //
    {1039, MODE_LEFT},          //
    {1048, MODE_LEFT},          // saves or restores the cursor
    {2027, MODE_LEFT},          // widths go by grapheme clusters
};

static const struct {
    DisplaySetting setting;
    bool obscures;
    const char *reset;
} resets[] = {
    // Setting the region also moves the cursor, which is therefore saved and restored.
    {DISPLAY_SCROLL_REGION, true, "\0337\033[r\0338"},
    {DISPLAY_WRAPPING, true, "\033[?7h"},
    {DISPLAY_INSERTING, true, "\033[4l"},
    {DISPLAY_HYPERLINK, true, "\033]8;;\033\\"},
    {DISPLAY_CHARACTER_SET, true, "\033(B\017"},
    {DISPLAY_ATTRIBUTES, true, "\033[0m"},
    {DISPLAY_KEYPAD, false, "\033>"},
    {DISPLAY_XTERM_KEYS, false, "\033[>4m"},
    {DISPLAY_KITTY_KEYS, false, POP_KITTY_KEYS},
};

static uint64_t mode_bit(size_t index) {
    return (uint64_t)1 << index;
}

bool display_set_mode(Display *display, unsigned number, bool is_on) {
    size_t index = 0;
    while (index < COUNT_OF(modes) && modes[index].number != number)
        index++;
    if (index == COUNT_OF(modes))
        return false;
    if (number == MODE_AUTOWRAP && !is_on)
        display->settings |= DISPLAY_WRAPPING;
    bool is_default = is_on == (modes[index].kind == MODE_ON);
    if (is_default || modes[index].kind == MODE_LEFT)
        display->modes &= ~mode_bit(index);
    else
        display->modes |= mode_bit(index);
    return true;
}

bool display_on_alternate_screen(const Display *display) {
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (modes[i].kind == MODE_SCREEN && display->modes & mode_bit(i))
            return true;
    return false;
}

void display_redo(const Display *display, Buffer *bytes) {
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (display->modes & mode_bit(i))
            text_append(bytes, "\033[?%u%c", modes[i].number, modes[i].kind == MODE_ON ? 'l' : 'h');
}

static void reset_modes(Display *display, bool only_obscuring, Buffer *bytes) {
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        if (!(display->modes & mode_bit(i)) || (only_obscuring && modes[i].kind != MODE_OBSCURING))
            continue;
        text_append(bytes, "\033[?%u%c", modes[i].number, modes[i].kind == MODE_ON ? 'h' : 'l');
        display->modes &= ~mode_bit(i);
    }
}

// Only those that the command redefined, since the person's own theme may have been set in the same way.
static void reset_colours(Display *display, Buffer *bytes) {
    for (unsigned i = 0; i < DISPLAY_PALETTE_SIZE; i++) {
        if (display->palette[i])
            text_append(bytes, "\033]104;%u\a", i);
        display->palette[i] = false;
    }
    for (unsigned i = 0; i < DISPLAY_DYNAMIC_COUNT; i++) {
        if (display->dynamic[i])
            text_append(bytes, "\033]%u\a", 100 + DISPLAY_FIRST_DYNAMIC + i);
        display->dynamic[i] = false;
    }
}

static void reset(Display *display, bool only_obscuring, Buffer *bytes) {
    // Modes come first, since leaving the alternate screen brings back the attributes that were saved on entering it.
    reset_modes(display, only_obscuring, bytes);
    reset_colours(display, bytes);
    for (size_t i = 0; i < COUNT_OF(resets); i++)
        if (display->settings & resets[i].setting && (resets[i].obscures || !only_obscuring))
            buffer_append_text(bytes, resets[i].reset);
}

void display_make_legible(Display *display, Buffer *bytes) {
    reset(display, true, bytes);
}

void display_undo(Display *display, Buffer *bytes) {
    // Each of the two screens has its own stack of these.
    if (display->settings & DISPLAY_KITTY_KEYS && display_on_alternate_screen(display))
        buffer_append_text(bytes, POP_KITTY_KEYS);
    reset(display, false, bytes);
    *display = (Display){0};
}
