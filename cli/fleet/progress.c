#include "cli/fleet/progress.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/ui/output.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

enum { LONGEST_LINE = 1 << 16 };

static struct {
    size_t hosts, done, failed;
    json_t *waiting; // a set of names
    bool is_drawn;
} progress;

static void erase_tally(void) {
    if (progress.is_drawn)
        fputs("\r\033[K", stderr);
    progress.is_drawn = false;
}

static void draw_tally(void) {
    struct winsize size;
    if (!output_has_colour(stderr) || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col < 2)
        return;
    AUTO_BUFFER Buffer line = {0};
    text_append(&line, "%zu of %zu done, %zu failed; waiting for", progress.done, progress.hosts, progress.failed);
    const char *host = NULL;
    json_t *unused = NULL;
    json_object_foreach(progress.waiting, host, unused)
        text_append(&line, " %s", host);
    fprintf(stderr, "\r\033[K%s%.*s%s", output_colour(stderr, COLOUR_DIM), size.ws_col - 1, line.data,
            output_colour(stderr, COLOUR_NONE));
    progress.is_drawn = true;
}

void progress_begin(size_t hosts) {
    progress.hosts = hosts;
    progress.waiting = json_object();
}

void progress_start(const char *host) {
    json_object_set(progress.waiting, host, json_true());
    draw_tally();
}

void progress_finish(const json_t *row) {
    bool ok = json_is_true_at(row, "ok");
    const char *host = json_text_at(row, "host");
    json_object_del(progress.waiting, host);
    progress.done++;
    progress.failed += !ok;
    erase_tally();
    AUTO_FREE char *took = units_format_duration((uint64_t)json_integer_at(row, "duration_ms"));
    output_line(stderr, ok ? COLOUR_GREEN : COLOUR_RED, "[%zu/%zu] %s: %s%s", progress.done, progress.hosts, host,
                ok ? "ok in " : "failed: ", ok ? took : json_text_at(row, "error"));
    draw_tally();
}

// Tabs pass, since tables and diffs are full of them.
static void print_line(FILE *stream, const char *host, const char *bytes, size_t size) {
    fprintf(stream, "%s%s:%s ", output_colour(stream, COLOUR_CYAN), host, output_colour(stream, COLOUR_NONE));
    size -= size && bytes[size - 1] == '\r';
    for (size_t at = 0; at < size; at++) {
        size_t length = strcspn(bytes + at, "\t\n");
        length = length < size - at ? length : size - at;
        AUTO_FREE char *piece = string_format("%.*s", (int)length, bytes + at), *safe = text_escape(piece);
        at += length;
        fprintf(stream, "%s%s", safe, at == size ? "" : bytes[at] ? "\t" : "\\x00");
    }
    fputc('\n', stream);
}

void progress_show(FILE *stream, const char *host, Buffer *bytes, bool is_last) {
    size_t done = 0;
    while (done < bytes->length) {
        size_t left = bytes->length - done;
        const char *line = bytes->data + done, *end = memchr(line, '\n', left);
        if (!end && !is_last && left < LONGEST_LINE)
            break;
        erase_tally();
        print_line(stream, host, line, end ? (size_t)(end - line) : left);
        done += end ? (size_t)(end - line) + 1 : left;
    }
    buffer_consume(bytes, done);
    fflush(stream);
    if (!progress.is_drawn)
        draw_tally();
}

void progress_end(void) {
    erase_tally();
    json_decref(TAKE(progress.waiting));
}
