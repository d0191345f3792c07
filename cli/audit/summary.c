#include "cli/audit/summary.h"

#include <string.h>

#include "cli/audit/describe.h"
#include "lib/audit/event.h"
#include "lib/audit/fields.h"

enum { MAX_CELL_BYTES = 600, MAX_KEYS = 5 };

// How each section of the report groups its records. lib/audit/event_table.h says which events go in which.
static const struct {
    const char *keys[MAX_KEYS]; // records that agree in these share a row; "what" is describe_record's
    const char *counter;        // what each record adds to in its session, or NULL
} groupings[AUDIT_SECTION_COUNT] = {
    [AUDIT_SECTION_DENIALS] = {.keys = {"session", "user", "event", "what"}, .counter = "denied"},
    [AUDIT_SECTION_FLAGGED] = {.keys = {"session", "project", "path", "reason"}, .counter = "flagged"},
    [AUDIT_SECTION_HOSTS] = {.keys = {"destination", "user"}, .counter = "connections"},
    [AUDIT_SECTION_SECRETS] = {.keys = {"secret", "host", "user"}},
    [AUDIT_SECTION_APPROVALS] = {.keys = {"session", "user", "text", "approved", "reason"}},
    [AUDIT_SECTION_TOOLS] = {.keys = {"tool", "user", "ok"}},
    [AUDIT_SECTION_PROGRAMS] = {.keys = {"program", "user"}},
    [AUDIT_SECTION_CHANGES] = {.keys = {"time", "user", "event", "what"}},
};

static const char *const summed[] = {"sent", "received", "tokens"};

void summary_begin(Summary *summary) {
    *summary = (Summary){.sources = json_array(), .sessions = json_object()};
    for (AuditSection name = 0; name < AUDIT_SECTION_COUNT; name++)
        summary->tables[name] = (Table){.rows = json_object(), .rows_of_session = json_object()};
}

// A record may hold any number, so a negative one counts as 0 and the sum stops at the largest.
static json_int_t sum(json_int_t first, json_int_t second) {
    if (second <= 0)
        return first;
    json_int_t total = 0;
    if (__builtin_add_overflow(first, second, &total))
        return INT64_MAX;
    return total;
}

// The index that the source being read will have in `sources`.
static json_int_t current_source(const Summary *summary) {
    return (json_int_t)json_array_size(summary->sources);
}

static void add_to(json_t *object, const char *key, json_int_t amount) {
    json_object_set_new(object, key, json_integer(sum(json_integer_at(object, key), amount)));
}

static json_t *cell(const json_t *record, const char *key) {
    AUTO_FREE char *text = strcmp(key, "what") == 0 ? describe_record(record) : describe_field(record, key);
    AUTO_FREE char *brief = string_format("%.*s%s", MAX_CELL_BYTES, text, strlen(text) > MAX_CELL_BYTES ? "..." : "");
    return json_from_text(brief);
}

// With the uid, since a caller can report under any ID.
static char *session_key(const Summary *summary, const json_t *record) {
    return string_format("%zu-%lld-%s", json_array_size(summary->sources), json_integer_at(record, "uid"),
                         json_text_at(record, "session"));
}

static json_t *find_session(const Summary *summary, const json_t *record) {
    AUTO_FREE char *key = session_key(summary, record);
    return json_object_get(summary->sessions, key);
}

// Drops the oldest row of the source being read, so that each source keeps its own latest. Returns that row's count.
static json_int_t drop_oldest(const Summary *summary, json_t *rows) {
    for (void *each = json_object_iter(rows); each; each = json_object_iter_next(rows, each)) {
        const json_t *row = json_object_iter_value(each);
        if (json_integer_at(row, "source") != current_source(summary))
            continue;
        json_int_t count = json_integer_at(row, "count");
        json_object_del(rows, json_object_iter_key(each));
        return count;
    }
    return 0;
}

static void set_cell(const Summary *summary, json_t *row, const json_t *record, const char *key) {
    json_object_set_new(row, key, cell(record, key));
    if (strcmp(key, "session") == 0) {
        AUTO_FREE char *anchor = session_key(summary, record);
        json_object_set_new(row, "anchor", json_string(anchor));
    }
}

// A row that has only the cells by which records are grouped.
static json_t *new_row(const Summary *summary, const AuditEventInfo *event, const json_t *record) {
    json_t *row =
        json_pack("{sI sb}", "source", current_source(summary), "reported", json_is_true_at(record, "reported"));
    const char *const *keys = groupings[event->section].keys;
    for (size_t i = 0; i < MAX_KEYS && keys[i]; i++)
        set_cell(summary, row, record, keys[i]);
    if (event->shows_session)
        set_cell(summary, row, record, "session");
    return row;
}

// NULL if there is no room. One session gets only so many rows, so that it cannot push the others off the page.
static json_t *find_or_add_row(Summary *summary, const AuditEventInfo *event, const json_t *record) {
    Table *table = &summary->tables[event->section];
    AUTO_JSON *row = new_row(summary, event, record);
    AUTO_FREE char *name = audit_json_text(row);
    json_t *existing = json_object_get(table->rows, name);
    if (existing)
        return existing;
    AUTO_FREE char *session = session_key(summary, record);
    bool has_session = json_text_at(record, "session")[0] != '\0';
    if (has_session && json_integer_at(table->rows_of_session, session) >= SUMMARY_MAX_ROWS_PER_SESSION)
        return NULL;
    table->source_rows++;
    if (table->source_rows > SUMMARY_MAX_ROWS)
        table->left_out = sum(table->left_out, drop_oldest(summary, table->rows));
    // These counts must stay bounded too.
    if (json_object_size(table->rows_of_session) > SUMMARY_MAX_ROWS)
        json_object_clear(table->rows_of_session);
    add_to(table->rows_of_session, session, 1);
    json_object_set(table->rows, name, row);
    return json_object_get(table->rows, name);
}

// Adds a record that stands for `count` occurrences to its event's section, and to its session.
static void tally(Summary *summary, AuditEvent event, const json_t *record, json_int_t count) {
    const AuditEventInfo *info = audit_event_info(event);
    if (info->section == AUDIT_SECTION_NONE)
        return;
    Table *table = &summary->tables[info->section];
    // Either may be NULL, which jansson's setters pass over.
    json_t *row = find_or_add_row(summary, info, record);
    json_t *session = find_session(summary, record);
    table->total = sum(table->total, count);
    if (!row)
        table->left_out = sum(table->left_out, count);
    summary->tokens = sum(summary->tokens, json_integer_at(record, "tokens"));
    add_to(row, "count", count);
    json_object_set(row, "time", json_object_get(record, "time"));
    const char *counter = groupings[info->section].counter;
    if (counter)
        add_to(session, counter, count);
    for (size_t i = 0; i < COUNT_OF(summed); i++) {
        add_to(row, summed[i], json_integer_at(record, summed[i]));
        add_to(session, summed[i], json_integer_at(record, summed[i]));
    }
}

// Tallies each item of a record's list as a record of its own.
static void tally_items(Summary *summary, AuditEvent event, json_t *record, const char *key) {
    json_t *items = json_object_get(record, key);
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        AUTO_JSON *merged = json_copy(record);
        json_object_update_missing(merged, item);
        json_object_set_new(merged, "event", json_string(audit_event_name(event)));
        if (json_text_at(item, "session")[0] && !json_text_at(record, "session")[0])
            json_object_set(merged, "session", json_object_get(item, "session"));
        if (!json_object_get(merged, "reason"))
            json_object_set_new(merged, "reason", json_string("counted in a flood"));
        bool counted = strcmp(key, "groups") == 0;
        tally(summary, event, merged, counted ? json_integer_at(item, "count") : 1);
    }
}

static void start_session(Summary *summary, const json_t *record) {
    json_t *session = json_pack("{sI si}", "source", current_source(summary), "count", 1);
    static const char *const kept[] = {"session", "time", "user", "project", "account", "command", "policy"};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        json_object_set_new(session, kept[i], cell(record, kept[i]));
    AUTO_FREE char *key = session_key(summary, record);
    json_object_set_new(summary->sessions, key, session);
    summary->session_count++;
    summary->source_sessions++;
    if (summary->source_sessions > SUMMARY_MAX_SESSIONS)
        summary->sessions_left_out += drop_oldest(summary, summary->sessions);
}

static void widen_period(Summary *summary, const char *time) {
    if (!summary->first_time[0] || strcmp(time, summary->first_time) < 0)
        snprintf(summary->first_time, sizeof summary->first_time, "%s", time);
    if (strcmp(time, summary->last_time) > 0)
        snprintf(summary->last_time, sizeof summary->last_time, "%s", time);
}

void summary_add_record(Summary *summary, json_t *record) {
    AuditEvent event = audit_event_find(json_text_at(record, "event"));
    AuditEvent flooded = audit_event_find(json_text_at(record, "of"));
    json_t *session = find_session(summary, record);
    widen_period(summary, json_text_at(record, "time"));
    if (event == AUDIT_SESSION_START) {
        start_session(summary, record);
    } else if (event == AUDIT_SESSION_END) {
        json_object_set(session, "ended", json_object_get(record, "time"));
        json_object_set(session, "status", json_object_get(record, "status"));
        json_object_set(session, "duration_ms", json_object_get(record, "duration_ms"));
    } else if (event == AUDIT_SESSION_CHANGES) {
        json_object_set_new(session, "changes",
                            json_sprintf("+%lld ~%lld -%lld", json_integer_at(record, "added"),
                                         json_integer_at(record, "modified"), json_integer_at(record, "deleted")));
        tally_items(summary, AUDIT_GUARD, record, "flagged");
    } else if (event == AUDIT_FLOOD && flooded < AUDIT_EVENT_COUNT) {
        tally_items(summary, flooded, record, "groups");
    } else if (event == AUDIT_VERIFY) {
        json_decref(summary->verify);
        summary->verify = json_incref(record);
    } else {
        tally(summary, event, record, 1);
    }
}

void summary_add_verdict(Summary *summary, json_t *verdict) {
    json_t *source = json_copy(verdict);
    json_object_set_new(source, "verify", TAKE(summary->verify));
    json_array_append_new(summary->sources, source);
    summary->source_sessions = 0;
    for (AuditSection name = 0; name < AUDIT_SECTION_COUNT; name++)
        summary->tables[name].source_rows = 0;
}

void summary_free(Summary *summary) {
    json_decref(summary->sources);
    json_decref(summary->verify);
    json_decref(summary->sessions);
    for (AuditSection name = 0; name < AUDIT_SECTION_COUNT; name++) {
        json_decref(summary->tables[name].rows);
        json_decref(summary->tables[name].rows_of_session);
    }
}
