#include "cli/audit/render.h"

#include <string.h>

#include "cli/audit/describe.h"
#include "cli/ui/output.h"
#include "lib/audit/event.h"
#include "lib/audit/fields.h"
#include "lib/base/text.h"

// "summary" is describe_record's. "fields" is the JSON of whatever has no column.
static const char *const columns[] = {"sequence", "time",     "event",   "session", "user",
                                      "project",  "reported", "host",    "port",    "sent",
                                      "received", "status",   "summary", "fields",  "hash"};

static const Colour colours[] = {
    [AUDIT_TONE_PLAIN] = COLOUR_NONE,
    [AUDIT_TONE_SESSION] = COLOUR_CYAN,
    [AUDIT_TONE_WARNING] = COLOUR_YELLOW,
    [AUDIT_TONE_DENIAL] = COLOUR_RED,
};

static char *escaped_at(const json_t *record, const char *key) {
    return text_escape(json_text_at(record, key)[0] ? json_text_at(record, key) : "-");
}

char *render_text(const json_t *record) {
    AUTO_FREE char *time = escaped_at(record, "time");
    AUTO_FREE char *session = escaped_at(record, "session");
    AUTO_FREE char *user = escaped_at(record, "user");
    AUTO_FREE char *event = escaped_at(record, "event");
    AUTO_FREE char *description = describe_record(record);
    AUTO_FREE char *safe = text_escape(description);
    Colour colour = colours[audit_event_info(audit_event_find(event))->tone];
    const char *plain = output_colour(stdout, COLOUR_NONE);
    return string_format("%s%.19sZ%s  %-12s  %-8s  %s%-17s%s  %s%s\n", output_colour(stdout, COLOUR_DIM), time, plain,
                         session, user, output_colour(stdout, colour), event, plain,
                         json_is_true_at(record, "reported") ? "(reported) " : "", safe);
}

char *render_json(const json_t *record) {
    AUTO_FREE char *text = audit_json_text(record);
    return string_format("%s\n", text);
}

static void append_cell(Buffer *row, const char *text) {
    AUTO_FREE char *safe = text_escape(text);
    const char *quote = strpbrk(safe, ",;\"") ? "\"" : "";
    buffer_append_text(row, quote);
    char first = safe[strspn(safe, " ")];
    bool looks_like_a_formula = first != '\0' && strchr("=+-@", first);
    if (looks_like_a_formula)
        buffer_append_text(row, "'");
    for (const char *at = safe; *at; at++) {
        if (*at == '"')
            buffer_append_text(row, "\"");
        buffer_append(row, at, 1);
    }
    buffer_append_text(row, quote);
}

static char *cell_text(const json_t *record, const char *column) {
    const json_t *value = json_object_get(record, column);
    if (strcmp(column, "summary") == 0)
        return describe_record(record);
    if (strcmp(column, "reported") == 0)
        return string_copy(json_is_true(value) ? "true" : "false");
    if (strcmp(column, "fields") != 0)
        return json_is_integer(value) ? audit_json_text(value) : describe_field(record, column);
    AUTO_JSON *rest = json_copy((json_t *)record);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        json_object_del(rest, columns[i]);
    return audit_json_text(rest);
}

// The heading, for a NULL record.
static char *row_text(const json_t *record) {
    AUTO_BUFFER Buffer row = {0};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        AUTO_FREE char *text = record ? cell_text(record, columns[i]) : string_copy(columns[i]);
        append_cell(&row, text);
        buffer_append_text(&row, i + 1 < COUNT_OF(columns) ? "," : "\r\n");
    }
    return string_copy(buffer_text(&row));
}

char *render_csv(const json_t *record) {
    return row_text(record);
}

char *render_csv_heading(void) {
    return row_text(NULL);
}
