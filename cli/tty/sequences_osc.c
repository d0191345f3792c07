// The operating system commands that may reach a terminal: "OSC number ; text".
#include <fnmatch.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "cli/tty/sequences.h"
#include "lib/base/text.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// For all but the clipboard.
enum { MAX_TEXT_BYTES = 8192, MAX_NUMBER_DIGITS = 3, OSC_CLIPBOARD = 52 };

typedef struct {
    unsigned number;
    const char *text; // after the first semicolon
    Display *display;
} Osc;

static bool consists_of(const char *text, const char *characters) {
    return text[strspn(text, characters)] == '\0';
}

static SequenceKind output_if(bool is_known) {
    return is_known ? SEQUENCE_OUTPUT : SEQUENCE_UNKNOWN;
}

static SequenceKind judge_any_text(const Osc *osc) {
    return SEQUENCE_OUTPUT;
}

static SequenceKind judge_numbers(const Osc *osc) {
    return output_if(consists_of(osc->text, DIGITS ";"));
}

static SequenceKind judge_name(const Osc *osc) {
    return output_if(consists_of(osc->text, LETTERS "-_"));
}

// Takes one colour, or a "?" that asks for it, and the semicolon after it. Returns what follows, or NULL.
static const char *take_colour(const char *at, bool *is_redefined, SequenceKind *kind) {
    size_t length = *at == '?' ? 1 : strspn(at, LETTERS DIGITS "#:/. ");
    if (length == 0 || (at[length] && at[length] != ';'))
        return NULL;
    if (*at == '?')
        *kind = SEQUENCE_INTERACTIVE;
    else
        *is_redefined = true;
    return at[length] ? at + length + 1 : at + length;
}

// Pairs of an index and a colour.
static SequenceKind judge_palette(const Osc *osc) {
    SequenceKind kind = SEQUENCE_OUTPUT;
    const char *at = osc->text;
    do {
        size_t digits = strspn(at, DIGITS);
        unsigned long index = strtoul(at, NULL, 10);
        if (digits == 0 || at[digits] != ';' || index >= DISPLAY_PALETTE_SIZE)
            return SEQUENCE_UNKNOWN;
        at = take_colour(at + digits + 1, &osc->display->palette[index], &kind);
    } while (at && *at);
    return at ? kind : SEQUENCE_UNKNOWN;
}

// Each further colour is for the next number.
static SequenceKind judge_dynamic_colours(const Osc *osc) {
    SequenceKind kind = SEQUENCE_OUTPUT;
    const char *at = osc->text;
    size_t index = osc->number - DISPLAY_FIRST_DYNAMIC;
    do {
        if (index == DISPLAY_DYNAMIC_COUNT)
            return SEQUENCE_UNKNOWN;
        at = take_colour(at, &osc->display->dynamic[index++], &kind);
    } while (at && *at);
    return at ? kind : SEQUENCE_UNKNOWN;
}

// "parameters ; address", where an empty address ends the link. With any scheme but the web's, a click would start a
// program of the command's choice, or open a file that it wrote.
static SequenceKind judge_hyperlink(const Osc *osc) {
    const char *separator = osc->text + strspn(osc->text, LETTERS DIGITS "=:-_.");
    if (*separator != ';')
        return SEQUENCE_UNKNOWN;
    const char *address = separator + 1;
    if (!*address)
        return SEQUENCE_OUTPUT;
    if (!text_starts_with(address, "https://") && !text_starts_with(address, "http://"))
        return SEQUENCE_UNKNOWN;
    osc->display->settings |= DISPLAY_HYPERLINK;
    return SEQUENCE_OUTPUT;
}

// iTerm2's notification. ConEmu and its followers take a number at the start for a command, and some of those run
// programs. Number 4 is a progress bar.
static SequenceKind judge_notification(const Osc *osc) {
    if (text_starts_with(osc->text, "4;"))
        return judge_numbers(osc);
    const char *number = osc->text + strspn(osc->text, " +-");
    return output_if(strspn(number, DIGITS) == 0);
}

// Kitty's: "key=value:key=value ; text". The keys that are left out have it answer, with words of the sender's choice.
static SequenceKind judge_kitty_notification(const Osc *osc) {
    static const char *const known[] = {"i=*", "d=[01]", "p=title", "p=body", "a=focus"};
    size_t length = strspn(osc->text, LETTERS DIGITS "=:-_");
    if (osc->text[length] != ';')
        return SEQUENCE_UNKNOWN;
    AUTO_FREE char *metadata = string_format("%.*s", (int)length, osc->text);
    AUTO_LIST StringList pairs = {0};
    list_split(&pairs, metadata, ':');
    for (size_t i = 0; i < pairs.count; i++) {
        size_t row = 0;
        while (row < COUNT_OF(known) && fnmatch(known[row], pairs.items[i], 0) != 0)
            row++;
        if (row == COUNT_OF(known))
            return SEQUENCE_UNKNOWN;
    }
    return SEQUENCE_OUTPUT;
}

// The number calls any of urxvt's extensions by name. Other terminals know only this one.
static SequenceKind judge_urxvt_notification(const Osc *osc) {
    return output_if(text_starts_with(osc->text, "notify;"));
}

// Where a prompt, a command and its output begin, and the command's status. Other options name a command to run again.
static SequenceKind judge_prompt_mark(const Osc *osc) {
    return output_if(strspn(osc->text, "ABCD") == 1 && consists_of(osc->text + 1, DIGITS ";"));
}

// "selections ; base64" writes, and a "?" in place of the base64 would read. Only text may be written: a control
// character in it could end a bracketed paste early, so that the rest would run as soon as it was pasted.
static SequenceKind judge_clipboard(const Osc *osc) {
    const char *separator = osc->text + strspn(osc->text, "cpqs01234567");
    if (*separator != ';')
        return SEQUENCE_UNKNOWN;
    size_t length = strlen(separator + 1), size = 0;
    AUTO_FREE unsigned char *bytes = memory_allocate(length + 1, 1);
    int variant = length % 4 ? sodium_base64_VARIANT_ORIGINAL_NO_PADDING : sodium_base64_VARIANT_ORIGINAL;
    if (sodium_base642bin(bytes, length, separator + 1, length, NULL, &size, NULL, variant) != 0)
        return SEQUENCE_UNKNOWN;
    for (size_t at = 0; at < size;) {
        uint32_t character = 0;
        size_t width = text_decode((const char *)bytes + at, size - at, &character);
        bool is_control = character < ' ' || (character >= 0x7f && character < 0xa0);
        if (width == 0 || (is_control && character != '\t' && character != '\n' && character != '\r'))
            return SEQUENCE_UNKNOWN;
        at += width;
    }
    return SEQUENCE_INTERACTIVE;
}

static const struct {
    unsigned first, last;
    SequenceKind (*judge)(const Osc *osc);
} commands[] = {
    {0, 2, judge_any_text}, // the window's title
    {4, 4, judge_palette},
    {8, 8, judge_hyperlink},
    {9, 9, judge_notification},
    {DISPLAY_FIRST_DYNAMIC, DISPLAY_FIRST_DYNAMIC + DISPLAY_DYNAMIC_COUNT - 1, judge_dynamic_colours},
    {22, 22, judge_name}, // the shape of the mouse's pointer
    {OSC_CLIPBOARD, OSC_CLIPBOARD, judge_clipboard},
    {99, 99, judge_kitty_notification},
    {104, 104, judge_numbers}, // resets the palette,
    {110, 119, judge_numbers}, // or a dynamic colour
    {133, 133, judge_prompt_mark},
    {777, 777, judge_urxvt_notification},
};

SequenceKind sequence_judge_osc(const char *body, Display *display) {
    size_t digits = strspn(body, DIGITS);
    if (digits == 0 || digits > MAX_NUMBER_DIGITS || (body[digits] && body[digits] != ';'))
        return SEQUENCE_UNKNOWN;
    Osc osc = {(unsigned)strtoul(body, NULL, 10), body[digits] ? body + digits + 1 : "", display};
    if (osc.number != OSC_CLIPBOARD && strlen(osc.text) > MAX_TEXT_BYTES)
        return SEQUENCE_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (osc.number >= commands[i].first && osc.number <= commands[i].last)
            return commands[i].judge(&osc);
    return SEQUENCE_UNKNOWN;
}
