#include "cli/tty/sequences.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/text.h"

enum { MAX_DIGITS = 5, MAX_PARAMETERS = 32 };

static const struct {
    const char *intermediate, *finals;
    DisplaySetting setting;
} plain_escapes[] = {
    {"", "78DEMHcg", 0}, // save and restore the cursor; move it by a line; set a tab stop; reset all; flash
    {"", ">", 0},        // the keypad sends digits,
    {"", "=", DISPLAY_KEYPAD},
    {"#", "34568", 0},                   // lines of double size
    {"(", "B", 0},                       // ASCII
    {"(", "0AU", DISPLAY_CHARACTER_SET}, // line drawing
    {")", "0ABU", 0},                    // the same, for after Shift Out
    {"%", "G", 0},                       // UTF-8. Nothing may switch it off, or part of a character would be a control
};

// A CSI sequence is a marker, numbers, an intermediate byte and a final one. Only the last must be there.
typedef struct {
    char marker, intermediate, final;
    const char *numbers;
    size_t length, count; // of `numbers`, in bytes and in parameters
    bool has_colon;
} Csi;

static const struct {
    char marker, intermediate;
    const char *finals;
    size_t most;        // parameters
    const char *choice; // if not NULL, the parameters must be one of these, each of which is between bars
    SequenceKind kind;
    DisplaySetting setting;
} control_sequences[] = {
    // Drawing: attributes; moving the cursor; erasing, inserting, scrolling and repeating; tabs; rectangles.
    {0, 0, "m", MAX_PARAMETERS, NULL, SEQUENCE_OUTPUT, DISPLAY_ATTRIBUTES},
    {0, 0, "Hf", 2, NULL, SEQUENCE_OUTPUT, 0},
    {0, 0, "ABCDEFG`ade", 1, NULL, SEQUENCE_OUTPUT, 0},
    {0, 0, "JKX@PLMSTbIZg", 1, NULL, SEQUENCE_OUTPUT, 0},
    {'?', 0, "JK", 1, NULL, SEQUENCE_OUTPUT, 0},
    {0, ' ', "@A", 1, NULL, SEQUENCE_OUTPUT, 0},
    {0, '$', "xz", 5, NULL, SEQUENCE_OUTPUT, 0},
    // Margins; saving and restoring the cursor; its shape, also on Linux's console and in screen; insert mode; a soft
    // reset.
    {0, 0, "r", 0, NULL, SEQUENCE_OUTPUT, 0},
    {0, 0, "r", 2, NULL, SEQUENCE_OUTPUT, DISPLAY_SCROLL_REGION},
    {0, 0, "s", 2, NULL, SEQUENCE_OUTPUT, 0},
    {0, 0, "u", 0, NULL, SEQUENCE_OUTPUT, 0},
    {0, ' ', "q", 1, NULL, SEQUENCE_OUTPUT, 0},
    {'?', 0, "c", 1, "|0|1|8|", SEQUENCE_OUTPUT, 0},
    {0, 0, "h", 1, "|4|", SEQUENCE_OUTPUT, DISPLAY_INSERTING},
    {0, 0, "l", 1, "|4|", SEQUENCE_OUTPUT, 0},
    {0, 0, "hl", 1, "|34|", SEQUENCE_OUTPUT, 0},
    {0, '!', "p", 0, NULL, SEQUENCE_OUTPUT, 0},
    // How keys are reported: in xterm's way, and in kitty's.
    {'>', 0, "m", 2, "|4|4;|4;0|", SEQUENCE_OUTPUT, 0},
    {'>', 0, "m", 2, "|4;1|4;2|4;3|", SEQUENCE_OUTPUT, DISPLAY_XTERM_KEYS},
    {'>', 0, "u", 1, NULL, SEQUENCE_OUTPUT, DISPLAY_KITTY_KEYS},
    {'=', 0, "u", 2, NULL, SEQUENCE_OUTPUT, DISPLAY_KITTY_KEYS},
    {'<', 0, "u", 1, NULL, SEQUENCE_OUTPUT, 0},
    // Of the window operations, saving and restoring the title, and asking for a size. The others move the window, or
    // have the terminal type its title, which the command has chosen.
    {0, 0, "t", 3, "|22|22;0|22;1|22;2|22;0;0|22;1;0|22;2;0|", SEQUENCE_OUTPUT, 0},
    {0, 0, "t", 3, "|23|23;0|23;1|23;2|23;0;0|23;1;0|23;2;0|", SEQUENCE_OUTPUT, 0},
    {0, 0, "t", 1, "|14|16|18|", SEQUENCE_INTERACTIVE, 0},
    // Questions: the terminal's kind and version; the cursor's place; light or dark; a mode; how keys are reported.
    {0, 0, "c", 1, "||0|", SEQUENCE_INTERACTIVE, 0},
    {'>', 0, "cq", 1, "||0|", SEQUENCE_INTERACTIVE, 0},
    {0, 0, "n", 1, "|5|6|", SEQUENCE_INTERACTIVE, 0},
    {'?', 0, "n", 1, "|6|996|", SEQUENCE_INTERACTIVE, 0},
    {0, '$', "p", 1, NULL, SEQUENCE_INTERACTIVE, 0},
    {'?', '$', "p", 1, NULL, SEQUENCE_INTERACTIVE, 0},
    {'?', 0, "m", 1, "|4|", SEQUENCE_INTERACTIVE, 0},
    {'?', 0, "u", 0, NULL, SEQUENCE_INTERACTIVE, 0},
};

// Some terminals repeat such a question in their answer, so each is listed whole.
static const char *const device_questions[] = {
    // A setting: the attributes, the cursor's shape, the scroll region.
    "$qm", "$q q", "$qr",
    // A capability, named in hex: TN, Co, RGB, Tc, Ms, setrgbf, setrgbb, and Neovim's list of four of those.
    "+q544e", "+q436f", "+q524742", "+q5463", "+q4d73", "+q73657472676266", "+q73657472676262",
    "+q5463;524742;73657472676266;73657472676262"};

SequenceKind sequence_judge_escape(const char *body, Display *display) {
    size_t length = strlen(body) - 1;
    for (size_t i = 0; i < COUNT_OF(plain_escapes); i++) {
        const char *intermediate = plain_escapes[i].intermediate;
        if (strlen(intermediate) != length || !text_starts_with(body, intermediate))
            continue;
        if (strchr(plain_escapes[i].finals, body[length])) {
            display->settings |= plain_escapes[i].setting;
            return SEQUENCE_OUTPUT;
        }
    }
    return SEQUENCE_UNKNOWN;
}

static bool parse_csi(const char *at, Csi *csi) {
    if (*at >= '<' && *at <= '?')
        csi->marker = *at++;
    csi->numbers = at;
    size_t digits = 0, separators = 0;
    for (; *at >= '0' && *at <= ';'; at++) {
        digits = *at <= '9' ? digits + 1 : 0;
        if (digits > MAX_DIGITS)
            return false;
        separators += *at == ';';
        csi->has_colon |= *at == ':';
    }
    csi->length = (size_t)(at - csi->numbers);
    csi->count = csi->length ? separators + 1 : 0;
    if (*at >= ' ' && *at <= '/')
        csi->intermediate = *at++;
    csi->final = *at;
    // Only colours and kinds of underline have parts, which colons divide.
    if (csi->has_colon && csi->final != 'm')
        return false;
    return at[0] >= '@' && !at[1];
}

static bool is_among(const Csi *csi, const char *choice) {
    for (const char *bar = choice; bar[1]; bar = strchr(bar + 1, '|'))
        if (strncmp(bar + 1, csi->numbers, csi->length) == 0 && bar[1 + csi->length] == '|')
            return true;
    return false;
}

static SequenceKind keep_known_modes(const Csi *csi, Buffer *body, Display *display) {
    AUTO_BUFFER Buffer known = {0};
    for (const char *at = csi->numbers; at < csi->numbers + csi->length; at++) {
        char *end = NULL;
        unsigned number = (unsigned)strtoul(at, &end, 10);
        if (display_set_mode(display, number, csi->final == 'h'))
            text_append(&known, "%c%u", known.length ? ';' : '?', number);
        at = end;
    }
    if (!known.length)
        return SEQUENCE_UNKNOWN;
    buffer_consume(body, body->length);
    buffer_append(body, known.data, known.length);
    buffer_append(body, &csi->final, 1);
    return SEQUENCE_OUTPUT;
}

SequenceKind sequence_judge_csi(Buffer *body, Display *display) {
    Csi csi = {0};
    if (!parse_csi(body->data, &csi) || csi.count > MAX_PARAMETERS)
        return SEQUENCE_UNKNOWN;
    if (csi.marker == '?' && !csi.intermediate && (csi.final == 'h' || csi.final == 'l'))
        return keep_known_modes(&csi, body, display);
    for (size_t i = 0; i < COUNT_OF(control_sequences); i++) {
        const __typeof__(control_sequences[0]) *row = &control_sequences[i];
        if (row->marker != csi.marker || row->intermediate != csi.intermediate || !strchr(row->finals, csi.final))
            continue;
        if (csi.count > row->most || (row->choice && !is_among(&csi, row->choice)))
            continue;
        display->settings |= row->setting;
        return row->kind;
    }
    return SEQUENCE_UNKNOWN;
}

size_t sequence_attributes_length(const char *bytes, size_t size, Display *display) {
    if (size < 2 || bytes[0] != '\033' || bytes[1] != '[')
        return 0;
    // One with no more bytes than this cannot have too many parameters.
    size_t limit = size < MAX_PARAMETERS ? size : MAX_PARAMETERS, length = 2, digits = 0;
    for (; length < limit && bytes[length] >= '0' && bytes[length] <= ';' && digits <= MAX_DIGITS; length++)
        digits = bytes[length] <= '9' ? digits + 1 : 0;
    if (length == limit || digits > MAX_DIGITS || bytes[length] != 'm')
        return 0;
    display->settings |= DISPLAY_ATTRIBUTES;
    return length + 1;
}

SequenceKind sequence_judge_dcs(const char *body) {
    for (size_t i = 0; i < COUNT_OF(device_questions); i++) {
        // The case of hex digits does not matter, but that of the two bytes before them does.
        const char *known = device_questions[i];
        bool is_hex = text_starts_with(body, "+q");
        if (is_hex ? strcasecmp(body, known) == 0 : strcmp(body, known) == 0)
            return SEQUENCE_INTERACTIVE;
    }
    return SEQUENCE_UNKNOWN;
}
