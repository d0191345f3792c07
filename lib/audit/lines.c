#include "lib/audit/lines.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "lib/audit/record.h"

enum { WINDOW_SIZE = 2 * AUDIT_LONGEST_LINE };

static bool refill(Lines *lines) {
    memmove(lines->window, lines->window + lines->start, lines->end - lines->start);
    lines->end -= lines->start;
    lines->start = 0;
    ssize_t count = 0;
    do
        count = read(lines->fd, lines->window + lines->end, WINDOW_SIZE - lines->end);
    while (count < 0 && errno == EINTR);
    lines->failure = count < 0 ? errno : 0;
    if (count <= 0)
        return false;
    lines->end += (size_t)count;
    return true;
}

// Makes the next `size` bytes the current line. False if they are only the rest of a long line that was given already.
static bool advance(Lines *lines, size_t size, bool has_newline) {
    bool is_new_line = !lines->skipping;
    size_t consumed = has_newline ? size + 1 : size;
    lines->text = lines->window + lines->start;
    lines->size = size < AUDIT_LONGEST_LINE ? size : AUDIT_LONGEST_LINE;
    lines->start += consumed;
    lines->offset += consumed;
    if (is_new_line)
        lines->number++;
    lines->skipping = !has_newline;
    return is_new_line;
}

bool lines_next(Lines *lines) {
    if (!lines->window)
        lines->window = memory_allocate(WINDOW_SIZE, 1);
    for (;;) {
        const char *start = lines->window + lines->start;
        const char *newline = memchr(start, '\n', lines->end - lines->start);
        size_t size = newline ? (size_t)(newline - start) : lines->end - lines->start;
        if (!newline && size <= AUDIT_LONGEST_LINE) {
            if (!refill(lines))
                return false;
        } else if (advance(lines, size, newline != NULL)) {
            return true;
        }
    }
}

bool lines_rest(Lines *lines) {
    if (lines->end == lines->start)
        return false;
    return advance(lines, lines->end - lines->start, false);
}

void lines_free(Lines *lines) {
    memory_release(&lines->window);
}
