#include "cli/tty/escapes.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/tty/sequences.h"
#include "lib/base/text.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"
#define TERMINATOR "\033\\"
// Asks tmux to hand a sequence on to the terminal around it. Each escape character inside is doubled.
#define TMUX_PREFIX "tmux;"

enum { BELL = 0x07, SHIFT_OUT = 0x0e, SHIFT_IN = 0x0f, CANCEL = 0x18, SUBSTITUTE = 0x1a, ESCAPE = 0x1b, DELETE = 0x7f };
// A C1 control is one character that means the same as an escape character and the one that is C1_OFFSET lower.
enum { C1_FIRST = 0x80, C1_TERMINATOR = 0x9c, C1_LAST = 0x9f, C1_OFFSET = 0x40 };
enum { MAX_SEQUENCE_BYTES = 256, MAX_STRING_BYTES = 1 << 20 };

typedef struct {
    uint32_t code;
    const char *bytes;
    size_t size;
    bool is_valid; // if not, it is one byte, and `code` is its value
} Character;

static bool is_c1(uint32_t code) {
    return code >= C1_FIRST && code <= C1_LAST;
}

static bool is_printable_ascii(uint32_t code) {
    return code >= ' ' && code < DELETE;
}

static bool begins_string(uint32_t introducer) {
    return is_printable_ascii(introducer) && strchr("]P_^Xk", (int)introducer);
}

static void begin(Escapes *escapes, EscapesState state, uint32_t introducer, bool is_c1_form) {
    escapes->state = state;
    escapes->introducer = (char)introducer;
    escapes->began_as_c1 = is_c1_form;
    escapes->is_spoilt = false;
    buffer_consume(&escapes->body, escapes->body.length);
}

static void hold(Escapes *escapes, const char *bytes, size_t size) {
    size_t limit = escapes->state == ESCAPES_IN_STRING ? MAX_STRING_BYTES : MAX_SEQUENCE_BYTES;
    if (escapes->body.length + size > limit)
        escapes->is_spoilt = true;
    else
        buffer_append(&escapes->body, bytes, size);
}

static bool may_pass(const Escapes *escapes, SequenceKind kind) {
    return kind == SEQUENCE_OUTPUT || (kind == SEQUENCE_INTERACTIVE && escapes->is_interactive);
}

static bool is_for_tmux(const Escapes *escapes) {
    return escapes->introducer == 'P' && text_starts_with(buffer_text(&escapes->body), TMUX_PREFIX);
}

// What passes through tmux must be one known OSC that leaves nothing to put back, since we could not reach it there.
static SequenceKind judge_for_tmux(const char *inner) {
    if (!text_starts_with(inner, "\033\033]"))
        return SEQUENCE_UNKNOWN;
    inner += strlen("\033\033]");
    size_t length = strcspn(inner, "\a\033");
    if (strcmp(inner + length, "\a") != 0 && strcmp(inner + length, "\033" TERMINATOR) != 0)
        return SEQUENCE_UNKNOWN;
    AUTO_FREE char *body = string_format("%.*s", (int)length, inner);
    Display changed = {0};
    SequenceKind kind = sequence_judge_osc(body, &changed);
    AUTO_BUFFER Buffer undoing = {0};
    display_undo(&changed, &undoing);
    return undoing.length ? SEQUENCE_UNKNOWN : kind;
}

static SequenceKind judge(Escapes *escapes) {
    const char *body = buffer_text(&escapes->body);
    switch (escapes->introducer) {
    case '\0':
        return sequence_judge_escape(body, &escapes->display);
    case '[':
        return sequence_judge_csi(&escapes->body, &escapes->display);
    case ']':
        return sequence_judge_osc(body, &escapes->display);
    case 'P':
        return is_for_tmux(escapes) ? judge_for_tmux(body + strlen(TMUX_PREFIX)) : sequence_judge_dcs(body);
    default:
        return SEQUENCE_UNKNOWN;
    }
}

// A string keeps its kind of terminator, since a terminal ends its answer with the same.
static void finish(Escapes *escapes, const char *terminator, Buffer *passed) {
    escapes->state = ESCAPES_IN_TEXT;
    if (escapes->is_spoilt || !may_pass(escapes, judge(escapes)))
        return;
    buffer_append(passed, (char[]){ESCAPE, escapes->introducer}, escapes->introducer ? 2 : 1);
    buffer_append(passed, escapes->body.data, escapes->body.length);
    if (terminator)
        buffer_append_text(passed, terminator);
}

static void append_replacement(const Escapes *escapes, Buffer *passed) {
    buffer_append_text(passed, escapes->is_eight_bit ? "?" : REPLACEMENT_CHARACTER);
}

// Text in the wrong encoding is full of C1 characters. So a string that one begins, and that is not ended on the same
// line, is taken to have been text.
static void abandon(Escapes *escapes, Buffer *passed) {
    bool in_string = escapes->state == ESCAPES_IN_STRING || escapes->state == ESCAPES_AFTER_STRING;
    if (in_string && escapes->began_as_c1) {
        append_replacement(escapes, passed);
        buffer_append(passed, escapes->body.data, escapes->body.length);
    }
    escapes->state = ESCAPES_IN_TEXT;
}

// Bell, backspace, tab, the line endings, the shifts, and NUL for padding. Of the rest, ENQ would have the terminal
// type its answerback, and CAN is part of what starts a ZMODEM transfer.
static void take_c0(Escapes *escapes, uint32_t code, Buffer *passed) {
    if (code == SHIFT_OUT)
        escapes->display.settings |= DISPLAY_CHARACTER_SET;
    if (code == '\0' || (code >= BELL && code <= SHIFT_IN))
        buffer_append(passed, &(char){(char)code}, 1);
}

static void take_in_text(Escapes *escapes, const Character *character, Buffer *passed) {
    uint32_t code = character->code;
    if (code == ESCAPE)
        begin(escapes, ESCAPES_AFTER_ESCAPE, 0, false);
    else if (code < ' ')
        take_c0(escapes, code, passed);
    else if (!is_c1(code))
        buffer_append(passed, character->bytes, character->size);
    else if (code - C1_OFFSET == '[')
        begin(escapes, ESCAPES_IN_CSI, '[', true);
    else if (begins_string(code - C1_OFFSET))
        begin(escapes, ESCAPES_IN_STRING, code - C1_OFFSET, true);
    else if (!character->is_valid)
        append_replacement(escapes, passed);
}

// After an escape character or a CSI. As in a terminal, most controls act at once and leave the sequence open.
static void take_in_sequence(Escapes *escapes, const Character *character, Buffer *passed) {
    uint32_t code = character->code;
    bool may_introduce = escapes->state == ESCAPES_AFTER_ESCAPE && !escapes->body.length;
    if (code == ESCAPE || code == CANCEL || code == SUBSTITUTE || code > DELETE) {
        abandon(escapes, passed);
        take_in_text(escapes, character, passed);
    } else if (!is_printable_ascii(code)) {
        take_c0(escapes, code, passed);
    } else if (may_introduce && code == '[') {
        begin(escapes, ESCAPES_IN_CSI, code, false);
    } else if (may_introduce && begins_string(code)) {
        begin(escapes, ESCAPES_IN_STRING, code, false);
    } else {
        hold(escapes, character->bytes, 1);
        uint32_t first_final = escapes->state == ESCAPES_IN_CSI ? '@' : '0';
        if (code >= first_final)
            finish(escapes, NULL, passed);
    }
}

// Linux's console has two with no terminator: "OSC R" resets its palette, and "OSC P" and seven digits sets a colour.
static bool is_console_palette(const Escapes *escapes) {
    const Buffer *body = &escapes->body;
    if (escapes->introducer != ']' || escapes->began_as_c1 || !body->length)
        return false;
    return body->data[0] == 'R' || (body->data[0] == 'P' && body->length == strlen("Pnrrggbb"));
}

static void take_in_string(Escapes *escapes, const Character *character, Buffer *passed) {
    uint32_t code = character->code;
    if (code == ESCAPE) {
        escapes->state = ESCAPES_AFTER_STRING;
    } else if (code == C1_TERMINATOR) {
        finish(escapes, TERMINATOR, passed);
    } else if (code == BELL && escapes->introducer == ']') {
        finish(escapes, "\a", passed);
    } else if (code == CANCEL || code == SUBSTITUTE || (escapes->began_as_c1 && !is_printable_ascii(code))) {
        abandon(escapes, passed);
        take_in_text(escapes, character, passed);
    } else if (is_c1(code) || !character->is_valid) {
        escapes->is_spoilt = true;
    } else if ((code >= ' ' && code != DELETE) || (code == BELL && is_for_tmux(escapes))) {
        hold(escapes, character->bytes, character->size);
        if (is_console_palette(escapes))
            abandon(escapes, passed);
    }
}

static void take_after_string(Escapes *escapes, const Character *character, Buffer *passed) {
    if (character->code == '\\') {
        finish(escapes, TERMINATOR, passed);
    } else if (character->code == ESCAPE && is_for_tmux(escapes) && !escapes->began_as_c1) {
        escapes->state = ESCAPES_IN_STRING;
        hold(escapes, "\033\033", 2);
    } else {
        // The escape character begins something new. That is also how a sequence wrapped for GNU screen is judged.
        abandon(escapes, passed);
        begin(escapes, ESCAPES_AFTER_ESCAPE, 0, false);
        take_in_sequence(escapes, character, passed);
    }
}

static void take_character(Escapes *escapes, const Character *character, Buffer *passed) {
    if (escapes->state == ESCAPES_IN_TEXT)
        take_in_text(escapes, character, passed);
    else if (escapes->state == ESCAPES_IN_STRING)
        take_in_string(escapes, character, passed);
    else if (escapes->state == ESCAPES_AFTER_STRING)
        take_after_string(escapes, character, passed);
    else
        take_in_sequence(escapes, character, passed);
}

static void take_byte_alone(Escapes *escapes, const char *byte, Buffer *passed) {
    uint32_t code = (unsigned char)*byte;
    take_character(escapes, &(Character){code, byte, 1, .is_valid = code <= DELETE || escapes->is_eight_bit}, passed);
}

// The bytes that were held made no character.
static void release_partial(Escapes *escapes, Buffer *passed) {
    for (size_t i = 0; i < escapes->partial_length; i++)
        take_byte_alone(escapes, &escapes->partial[i], passed);
    escapes->partial_length = 0;
}

// Characters are put together first, since a byte inside one may have the value of a C1 control.
static void take_byte(Escapes *escapes, const char *byte, Buffer *passed) {
    bool continues = (*byte & 0xc0) == 0x80, leads = (*byte & 0xc0) == 0xc0;
    if (!continues)
        release_partial(escapes, passed);
    if (escapes->is_eight_bit || (!leads && !escapes->partial_length)) {
        take_byte_alone(escapes, byte, passed);
        return;
    }
    escapes->partial[escapes->partial_length++] = *byte;
    uint32_t code = 0;
    size_t size = text_decode(escapes->partial, escapes->partial_length, &code);
    if (size) {
        escapes->partial_length = 0;
        take_character(escapes, &(Character){code, escapes->partial, size, .is_valid = true}, passed);
    } else if (escapes->partial_length == sizeof escapes->partial) {
        release_partial(escapes, passed);
    }
}

// How many bytes at the start are text and colours, which pass as they are. Nearly all output goes this way.
static size_t plain_length(Escapes *escapes, const char *bytes, size_t size) {
    size_t length = 0;
    while (length < size) {
        uint32_t code = (unsigned char)bytes[length];
        if (is_printable_ascii(code) || (code >= BELL && code <= '\r')) {
            length++;
            continue;
        }
        size_t width = 0;
        if (code == ESCAPE)
            width = sequence_attributes_length(bytes + length, size - length, &escapes->display);
        else if (code > DELETE && !escapes->is_eight_bit)
            width = text_decode(bytes + length, size - length, &code);
        if (width == 0 || is_c1(code))
            break;
        length += width;
    }
    return length;
}

// How many bytes at the start are a CSI sequence's parameters, which need only be held.
static size_t parameters_length(const char *bytes, size_t size) {
    size_t length = 0;
    while (length < size && bytes[length] >= ' ' && bytes[length] < '@')
        length++;
    return length;
}

static void filter(Escapes *escapes, const char *at, size_t size, Buffer *passed) {
    const char *end = at + size;
    buffer_reserve(passed, size);
    while (at < end) {
        size_t length = 0;
        if (escapes->state == ESCAPES_IN_TEXT && !escapes->partial_length) {
            length = plain_length(escapes, at, (size_t)(end - at));
            buffer_append(passed, at, length);
        } else if (escapes->state == ESCAPES_IN_CSI && !escapes->partial_length) {
            length = parameters_length(at, (size_t)(end - at));
            hold(escapes, at, length);
        }
        at += length;
        if (at < end)
            take_byte(escapes, at++, passed);
    }
}

// A locale that names no encoding, such as C, says nothing about the terminal, and nearly all terminals use UTF-8.
static bool locale_is_eight_bit(void) {
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *locale = getenv(variables[i]);
        if (!locale || !locale[0])
            continue;
        const char *encoding = strchr(locale, '.');
        return encoding && strncasecmp(encoding, ".utf", strlen(".utf")) != 0;
    }
    return false;
}

Escapes escapes_new(bool is_interactive) {
    return (Escapes){.is_interactive = is_interactive, .is_eight_bit = locale_is_eight_bit()};
}

void escapes_filter(Escapes *escapes, Buffer *bytes) {
    const char *text = buffer_text(bytes);
    bool is_at_rest = escapes->state == ESCAPES_IN_TEXT && !escapes->partial_length;
    if (is_at_rest && plain_length(escapes, text, bytes->length) == bytes->length)
        return;
    AUTO_BUFFER Buffer passed = {0};
    filter(escapes, text, bytes->length, &passed);
    bytes->length = 0;
    buffer_append(bytes, passed.data, passed.length);
}

void escapes_follow(Escapes *escapes, const char *bytes, size_t size) {
    AUTO_BUFFER Buffer passed = {0};
    filter(escapes, bytes, size, &passed);
}

void escapes_cancel(Escapes *escapes, Buffer *bytes) {
    if (escapes->state != ESCAPES_IN_TEXT && !escapes->began_as_c1)
        buffer_append(bytes, &(char){CANCEL}, 1);
    escapes->state = ESCAPES_IN_TEXT;
    escapes->partial_length = 0;
}

void escapes_end(Escapes *escapes, Buffer *bytes) {
    release_partial(escapes, bytes);
    abandon(escapes, bytes);
    display_undo(&escapes->display, bytes);
    escapes_free(escapes);
}

void escapes_free(Escapes *escapes) {
    buffer_free(&escapes->body);
}
