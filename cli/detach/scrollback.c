#include "cli/detach/scrollback.h"

#include <string.h>

#include "lib/base/text.h"

enum { ESCAPE = 0x1b, LONGEST_LINE = 4096, LONGEST_QUESTION = 512 };

static void trim(Scrollback *scrollback) {
    if (scrollback->bytes.length <= SCROLLBACK_BYTES)
        return;
    size_t count = scrollback->bytes.length - SCROLLBACK_BYTES;
    const char *line_end = memchr(scrollback->bytes.data + count, '\n', LONGEST_LINE);
    count = line_end ? (size_t)(line_end + 1 - scrollback->bytes.data) : count;
    escapes_filter_output(&scrollback->modes, &(Buffer){scrollback->bytes.data, count});
    buffer_consume(&scrollback->bytes, count);
}

void scrollback_add(Scrollback *scrollback, const void *bytes, size_t size) {
    if (scrollback->bytes.length + size > 2 * (size_t)SCROLLBACK_BYTES)
        trim(scrollback);
    buffer_append(&scrollback->bytes, bytes, size);
}

// The length of the question that starts at this escape character, or 0. The text ends with a NUL.
static size_t question_length(const char *at) {
    if (at[1] == '[') {
        size_t length = 2 + strspn(at + 2, "0123456789;:<=>?$");
        char first = at[2], last = at[length];
        bool asks = last == 'c' || last == 'n' || last == 't' || (last == 'u' && first == '?') ||
                    (last == 'q' && first == '>') || (last == 'p' && at[length - 1] == '$');
        return asks ? length + 1 : 0;
    }
    // What is passed through tmux is mostly questions, and has each escape character doubled.
    if (text_starts_with(at + 1, "Ptmux;")) {
        size_t length = 2;
        while (at[length] && (at[length] != ESCAPE || at[length + 1] == ESCAPE))
            length += at[length] == ESCAPE ? 2 : 1;
        return at[length] && at[length + 1] == '\\' ? length + 2 : length;
    }
    if (!at[1] || !strchr("]P_", at[1]))
        return 0;
    size_t length = 2 + strcspn(at + 2, "\a\033");
    size_t ending = at[length] == '\a' ? 1 : at[length] && at[length + 1] == '\\' ? 2 : 0;
    bool asks = at[1] == ']'   ? at[length - 1] == '?' && at[length - 2] == ';'
                : at[1] == 'P' ? text_starts_with(at + 2, "+q") || text_starts_with(at + 2, "$q")
                               : length < LONGEST_QUESTION && memmem(at, length, "a=q", 3);
    return asks && ending ? length + ending : 0;
}

void scrollback_replay(Scrollback *scrollback, bool with_modes, Buffer *replay) {
    trim(scrollback);
    if (with_modes)
        escapes_redo(&scrollback->modes, replay);
    const char *at = buffer_text(&scrollback->bytes), *end = at + scrollback->bytes.length;
    while (at < end) {
        const char *next = memchr(at + 1, ESCAPE, (size_t)(end - at - 1));
        size_t skipped = *at == ESCAPE ? question_length(at) : 0;
        next = next ? next : end;
        if (!skipped)
            buffer_append(replay, at, (size_t)(next - at));
        at = skipped ? at + skipped : next;
    }
}
