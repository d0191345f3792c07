#include "cli/detach/scrollback.h"

#include <string.h>

#include "lib/base/text.h"

enum { ESCAPE = 0x1b, MAX_LINE_BYTES = 4096, MAX_GRAPHICS_QUERY_BYTES = 512 };

// Drops the oldest output, up to the end of a line if one is near, and notes the modes that it set.
static void trim(Scrollback *scrollback) {
    if (scrollback->bytes.length <= SCROLLBACK_BYTES)
        return;
    size_t count = scrollback->bytes.length - SCROLLBACK_BYTES;
    const char *line_end = memchr(scrollback->bytes.data + count, '\n', MAX_LINE_BYTES);
    if (line_end)
        count = (size_t)(line_end + 1 - scrollback->bytes.data);
    escapes_follow(&scrollback->modes, scrollback->bytes.data, count);
    buffer_consume(&scrollback->bytes, count);
}

void scrollback_add(Scrollback *scrollback, const void *bytes, size_t size) {
    if (scrollback->bytes.length + size > 2 * (size_t)SCROLLBACK_BYTES)
        trim(scrollback);
    buffer_append(&scrollback->bytes, bytes, size);
}

// A query is a sequence that a terminal answers. Each of the functions below is given an escape character in text that
// ends with a NUL, and returns the length of the query that starts there, or 0.

// "ESC [", parameters, and a final letter.
static size_t csi_query_length(const char *at) {
    size_t final = 2 + strspn(at + 2, "0123456789;:<=>?$");
    switch (at[final]) {
    case 'c': // device attributes
    case 'n': // status, such as where the cursor is
    case 't': // the window's size or title
        return final + 1;
    case 'u': // kitty's keyboard flags
        return at[2] == '?' ? final + 1 : 0;
    case 'q': // the terminal's version
        return at[2] == '>' ? final + 1 : 0;
    case 'p': // the state of a mode
        return at[final - 1] == '$' ? final + 1 : 0;
    default:
        return 0;
    }
}

// What is passed through tmux is mostly queries, so all of it counts. Each escape character inside is doubled.
static size_t tmux_passthrough_length(const char *at) {
    size_t length = 2;
    while (at[length]) {
        if (at[length] != ESCAPE)
            length++;
        else if (at[length + 1] == ESCAPE)
            length += 2;
        else
            return at[length + 1] == '\\' ? length + 2 : length;
    }
    return length;
}

// A string ends with a bell or with "ESC \".
static size_t terminator_length(const char *at) {
    if (at[0] == '\a')
        return 1;
    return text_starts_with(at, "\033\\") ? 2 : 0;
}

// `length` is that of the string, without its terminator.
static bool string_is_query(const char *at, size_t length) {
    if (at[1] == ']') // OSC: a colour, or the clipboard
        return at[length - 1] == '?' && at[length - 2] == ';';
    if (at[1] == 'P') // DCS: a capability, or a setting
        return text_starts_with(at + 2, "+q") || text_starts_with(at + 2, "$q");
    // APC: whether kitty's graphics work
    return length < MAX_GRAPHICS_QUERY_BYTES && memmem(at, length, "a=q", 3);
}

static size_t string_query_length(const char *at) {
    size_t length = 2 + strcspn(at + 2, "\a\033");
    size_t terminator = terminator_length(at + length);
    return terminator && string_is_query(at, length) ? length + terminator : 0;
}

static size_t query_length(const char *at) {
    if (at[1] == '[')
        return csi_query_length(at);
    if (text_starts_with(at + 1, "Ptmux;"))
        return tmux_passthrough_length(at);
    if (at[1] && strchr("]P_", at[1]))
        return string_query_length(at);
    return 0;
}

void scrollback_replay(Scrollback *scrollback, bool with_modes, Buffer *replay) {
    trim(scrollback);
    if (with_modes)
        display_redo(&scrollback->modes.display, replay);
    const char *at = buffer_text(&scrollback->bytes);
    const char *end = at + scrollback->bytes.length;
    while (at < end) {
        size_t query = *at == ESCAPE ? query_length(at) : 0;
        if (query) {
            at += query;
            continue;
        }
        const char *next = memchr(at + 1, ESCAPE, (size_t)(end - at - 1));
        if (!next)
            next = end;
        buffer_append(replay, at, (size_t)(next - at));
        at = next;
    }
}
