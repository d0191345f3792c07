#include "cli/ui/output.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "lib/base/platform.h"
#include "lib/base/text.h"

bool output_has_colour(FILE *stream) {
    const char *refusal = getenv("NO_COLOR");
    if (refusal && refusal[0])
        return false;
    const char *terminal = getenv("TERM");
    if (!terminal || strcmp(terminal, "dumb") == 0)
        return false;
    return isatty(fileno(stream));
}

const char *output_colour(FILE *stream, Colour colour) {
    static const char *const codes[] = {
        [COLOUR_NONE] = "\033[m",   [COLOUR_BOLD] = "\033[1m",   [COLOUR_DIM] = "\033[2m",
        [COLOUR_RED] = "\033[31m",  [COLOUR_GREEN] = "\033[32m", [COLOUR_YELLOW] = "\033[33m",
        [COLOUR_CYAN] = "\033[36m",
    };
    return output_has_colour(stream) ? codes[colour] : "";
}

__attribute__((format(printf, 1, 0))) static char *format_escaped(const char *format, va_list arguments) {
    AUTO_FREE char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    return text_escape(text ? text : format);
}

// What is said while a lock is held, in order. Each item starts with the digit of its descriptor.
static StringList held_back;
static unsigned holds;

static void write_now(FILE *stream, const char *text) {
    if (stream == stderr)
        fflush(stdout);
    fputs(text, stream);
}

// Takes `text` over.
static void write_or_hold_back(FILE *stream, char *text) {
    AUTO_FREE char *owned = text;
    if (holds && (stream == stdout || stream == stderr))
        list_adopt(&held_back, string_format("%d%s", fileno(stream), owned));
    else
        write_now(stream, owned);
}

void output_hold(void) {
    holds++;
}

void output_release(void) {
    holds--;
    if (holds || held_back.count == 0)
        return;
    for (size_t i = 0; i < held_back.count; i++)
        write_now(held_back.items[i][0] == '1' ? stdout : stderr, held_back.items[i] + 1);
    fflush(stdout);
    list_free(&held_back);
}

void output_progress(const char *text) {
    struct pollfd watch = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (platform_poll(&watch, 1, 0) == 1)
        fputs(text, stderr);
}

void output_line(FILE *stream, Colour colour, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = format_escaped(format, arguments);
    va_end(arguments);
    if (colour == COLOUR_NONE)
        write_or_hold_back(stream, string_format("%s\n", line));
    else
        write_or_hold_back(
            stream, string_format("%s%s%s\n", output_colour(stream, colour), line, output_colour(stream, COLOUR_NONE)));
}

static Buffer waiting_resets;

void output_reset_before_notice(const char *resets) {
    buffer_append_text(&waiting_resets, resets);
}

void output_notice(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = format_escaped(format, arguments);
    va_end(arguments);
    write_or_hold_back(stderr, string_copy(buffer_text(&waiting_resets)));
    buffer_free(&waiting_resets);
    // The first reset is for colours that reached the terminal past our filter, through the next program of a pipeline.
    const char *plain = output_colour(stderr, COLOUR_NONE);
    write_or_hold_back(stderr,
                       string_format("%s%ssandvault:%s %s\n", plain, output_colour(stderr, COLOUR_BOLD), plain, line));
}

void output_notice_once(const char *format, ...) {
    static StringList said;
    char text[2 * sizeof(Error)];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    if (list_contains(&said, text))
        return;
    list_add(&said, text);
    output_notice("%s", text);
}

void output_json(const json_t *value) {
    // ASCII only, since JSON itself leaves C1 controls and direction overrides as they are.
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
    putchar('\n');
}

static char *cell_text(const json_t *value) {
    if (json_is_string(value))
        return text_escape(json_string_value(value));
    if (json_is_boolean(value))
        return string_copy(json_is_true(value) ? "yes" : "no");
    if (!value || json_is_null(value))
        return string_copy("-");
    AUTO_FREE char *dumped = json_dumps(value, JSON_ENCODE_ANY);
    return text_escape(dumped ? dumped : "");
}

static size_t count_characters(const char *text) {
    return text_count_characters(text, strlen(text));
}

// `cells` holds one row after another.
static void print_table(const StringList *cells, size_t columns) {
    enum { GAP = 2 };
    AUTO_FREE size_t *widths = memory_allocate(columns, sizeof *widths);
    for (size_t i = 0; i < cells->count; i++) {
        size_t width = count_characters(cells->items[i]);
        if (width > widths[i % columns])
            widths[i % columns] = width;
    }
    for (size_t i = 0; i < cells->count; i++) {
        const char *cell = cells->items[i];
        size_t column = i % columns;
        if (column == columns - 1)
            puts(cell);
        else
            printf("%s%*s", cell, (int)(widths[column] - count_characters(cell) + GAP), "");
    }
}

void output_table(const json_t *rows, const char *const *keys, const char *when_empty) {
    if (json_array_size(rows) == 0 || !keys[0]) {
        puts(when_empty);
        return;
    }
    AUTO_LIST StringList cells = {0};
    size_t columns = 0;
    for (; keys[columns]; columns++) {
        char *heading = string_copy(keys[columns]);
        for (char *at = heading; *at; at++)
            *at = (char)toupper((unsigned char)*at);
        list_adopt(&cells, heading);
    }
    for (size_t row = 0; row < json_array_size(rows); row++)
        for (size_t column = 0; column < columns; column++)
            list_adopt(&cells, cell_text(json_object_get(json_array_get(rows, row), keys[column])));
    print_table(&cells, columns);
}

void output_rows(const Arguments *arguments, const json_t *rows, const char *const *keys, const char *when_empty) {
    if (arguments_has(arguments, "json"))
        output_json(rows);
    else
        output_table(rows, keys, when_empty);
}

void output_pairs(const json_t *object) {
    AUTO_LIST StringList cells = {0};
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)object, key, value) {
        list_adopt(&cells, text_escape(key));
        list_adopt(&cells, cell_text(value));
    }
    print_table(&cells, 2);
}

void output_fields(const Arguments *arguments, const json_t *object) {
    if (arguments_has(arguments, "json"))
        output_json(object);
    else
        output_pairs(object);
}

bool output_confirm(const Arguments *arguments, Error *error, const char *format, ...) {
    if (arguments_has(arguments, "yes"))
        return true;
    va_list values;
    va_start(values, format);
    AUTO_FREE char *question = format_escaped(format, values);
    va_end(values);
    if (!isatty(STDIN_FILENO))
        return error_set(error, "%s There is no terminal to ask on; to agree, add --yes", question);
    fflush(stdout);
    fprintf(stderr, "%s%s [y/N] ", output_colour(stderr, COLOUR_NONE), question);
    char answer[64] = "";
    if (fgets(answer, sizeof answer, stdin))
        answer[strcspn(answer, " \r\n")] = '\0';
    if (strcasecmp(answer, "y") != 0 && strcasecmp(answer, "yes") != 0)
        return error_set(error, "nothing was changed");
    return true;
}
