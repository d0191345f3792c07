#include "cli/fleet/progress.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/ui/output.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define ERASE_LINE "\r\033[K"

// A longer line is printed in pieces.
enum { LINE_MAX_BYTES = 1 << 16 };

static struct {
    size_t hosts, done, failed;
    json_t *running; // a set of names
    bool is_drawn;   // the tally is on the screen
} progress;

static void erase_tally(void) {
    if (progress.is_drawn)
        fputs(ERASE_LINE, stderr);
    progress.is_drawn = false;
}

static void draw_tally(void) {
    if (!output_has_colour(stderr))
        return;
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col < 2)
        return;
    AUTO_BUFFER Buffer line = {0};
    text_append(&line, "%zu of %zu done, %zu failed; waiting for", progress.done, progress.hosts, progress.failed);
    const char *host = NULL;
    json_t *unused = NULL;
    json_object_foreach(progress.running, host, unused)
        text_append(&line, " %s", host);
    // Cut short of the last column, since a line that wrapped could not be erased.
    fprintf(stderr, ERASE_LINE "%s%.*s%s", output_colour(stderr, COLOUR_DIM), size.ws_col - 1, line.data,
            output_colour(stderr, COLOUR_NONE));
    progress.is_drawn = true;
}

void progress_begin(size_t hosts) {
    progress.hosts = hosts;
    progress.running = json_object();
}

void progress_start(const char *host) {
    json_object_set(progress.running, host, json_true());
    draw_tally();
}

void progress_finish(const json_t *row) {
    const char *host = json_text_at(row, "host");
    json_object_del(progress.running, host);
    progress.done++;
    erase_tally();
    if (json_is_true_at(row, "ok")) {
        AUTO_FREE char *took = units_format_duration((uint64_t)json_integer_at(row, "duration_ms"));
        output_line(stderr, COLOUR_GREEN, "[%zu/%zu] %s: ok in %s", progress.done, progress.hosts, host, took);
    } else {
        progress.failed++;
        output_line(stderr, COLOUR_RED, "[%zu/%zu] %s: failed: %s", progress.done, progress.hosts, host,
                    json_text_at(row, "error"));
    }
    draw_tally();
}

// The line is escaped in the pieces between tabs and NULs. Tabs pass, since tables and diffs are full of them.
static void print_line(FILE *stream, const char *host, const char *bytes, size_t size) {
    fprintf(stream, "%s%s:%s ", output_colour(stream, COLOUR_CYAN), host, output_colour(stream, COLOUR_NONE));
    if (size > 0 && bytes[size - 1] == '\r')
        size--;
    for (size_t at = 0; at < size; at++) {
        size_t start = at;
        while (at < size && bytes[at] != '\t' && bytes[at] != '\0')
            at++;
        AUTO_FREE char *piece = string_format("%.*s", (int)(at - start), bytes + start);
        AUTO_FREE char *escaped = text_escape(piece);
        fputs(escaped, stream);
        if (at < size)
            fputs(bytes[at] == '\t' ? "\t" : "\\x00", stream);
    }
    fputc('\n', stream);
}

void progress_show(FILE *stream, const char *host, Buffer *bytes, bool is_last) {
    size_t done = 0;
    while (done < bytes->length) {
        const char *line = bytes->data + done;
        size_t left = bytes->length - done;
        const char *end = memchr(line, '\n', left);
        if (!end && !is_last && left < LINE_MAX_BYTES)
            break;
        size_t length = end ? (size_t)(end - line) : left;
        erase_tally();
        print_line(stream, host, line, length);
        done += end ? length + 1 : length;
    }
    buffer_consume(bytes, done);
    fflush(stream);
    if (!progress.is_drawn)
        draw_tally();
}

void progress_end(void) {
    erase_tally();
    json_decref(TAKE(progress.running));
}
