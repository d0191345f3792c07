#include "cli/audit/tables.h"

#include <stdlib.h>
#include <string.h>

#include "cli/audit/describe.h"
#include "cli/audit/html.h"
#include "lib/base/path.h"

enum { ROWS_AT_FIRST = 12, MAX_UNFOLDED_BYTES = 120 };

typedef enum {
    CELL_WORD,
    CELL_TEXT,
    CELL_CODE,
    CELL_COUNT,
    CELL_AMOUNT,
    CELL_TIME,
    CELL_SESSION,
    CELL_PROJECT
} CellKind;

typedef struct {
    const char *heading, *key;
    CellKind kind;
} Column;

typedef struct {
    const char *id, *title, *about;
    const char *when_empty; // NULL to leave an empty section out
    const char *order;      // the key to sort by, largest first
    Column columns[11];
} Section;

#define SESSION_COLUMN                                                                                                 \
    { "Session", "session", CELL_SESSION }
#define USER_COLUMN                                                                                                    \
    { "User", "user" }
#define LAST_COLUMN                                                                                                    \
    { "Last", "time", CELL_TIME }

static const Section sections[AUDIT_SECTION_COUNT] = {
    [AUDIT_SECTION_DENIALS] = {.id = "denials",
                               .title = "Denials",
                               .about = "Connections, uses of a secret and requests that were refused.",
                               .when_empty = "Nothing was denied.",
                               .order = "time",
                               .columns = {LAST_COLUMN,
                                           SESSION_COLUMN,
                                           USER_COLUMN,
                                           {"Event", "event"},
                                           {"What", "what", CELL_CODE},
                                           {"Times", "count", CELL_COUNT}}},
    [AUDIT_SECTION_FLAGGED] = {.id = "flagged",
                               .title = "Flagged changes",
                               .about = "Changes that could make a person's own tools run an agent's code.",
                               .when_empty = "No change was flagged.",
                               .order = "time",
                               .columns = {LAST_COLUMN,
                                           SESSION_COLUMN,
                                           {"Project", "project", CELL_PROJECT},
                                           {"Path", "path", CELL_CODE},
                                           {"Why", "reason", CELL_TEXT}}},
    [AUDIT_SECTION_HOSTS] = {.id = "hosts",
                             .title = "Hosts reached",
                             .about = "Connections that the gateway let through.",
                             .when_empty = "No host was reached.",
                             .order = "count",
                             .columns = {{"Host", "destination", CELL_CODE},
                                         USER_COLUMN,
                                         {"Connections", "count", CELL_COUNT},
                                         {"Sent", "sent", CELL_AMOUNT},
                                         {"Received", "received", CELL_AMOUNT},
                                         LAST_COLUMN}},
    [AUDIT_SECTION_SECRETS] = {.id = "secrets",
                               .title = "Secrets used",
                               .about = "Requests to which the gateway added a key. The log holds no value.",
                               .when_empty = "No secret was used.",
                               .order = "count",
                               .columns = {{"Secret", "secret", CELL_CODE},
                                           {"Sent to", "host", CELL_CODE},
                                           USER_COLUMN,
                                           {"Requests", "count", CELL_COUNT},
                                           {"Tokens", "tokens", CELL_COUNT},
                                           LAST_COLUMN}},
    [AUDIT_SECTION_APPROVALS] = {.id = "approvals",
                                 .title = "Approvals",
                                 .about = "What agents asked for, and the answers.",
                                 .order = "time",
                                 .columns = {LAST_COLUMN,
                                             SESSION_COLUMN,
                                             USER_COLUMN,
                                             {"Request", "text", CELL_CODE},
                                             {"Approved", "approved"},
                                             {"Reason", "reason", CELL_TEXT}}},
    [AUDIT_SECTION_TOOLS] = {.id = "tools",
                             .title = "Tool calls",
                             .about = "Programs that agents called as tools.",
                             .order = "count",
                             .columns = {{"Tool", "tool", CELL_CODE},
                                         USER_COLUMN,
                                         {"Succeeded", "ok"},
                                         {"Calls", "count", CELL_COUNT},
                                         LAST_COLUMN}},
    [AUDIT_SECTION_PROGRAMS] =
        {.id = "programs",
         .title = "Programs run",
         .about = "In the sessions whose policy asks for this.",
         .order = "count",
         .columns = {{"Program", "program", CELL_CODE}, USER_COLUMN, {"Runs", "count", CELL_COUNT}, LAST_COLUMN}},
    [AUDIT_SECTION_CHANGES] = {.id = "changes",
                               .title = "Set-up and undo",
                               .about = "Changes to the service, to secrets and to trust, and work undone.",
                               .order = "time",
                               .columns = {{"Time", "time", CELL_TIME},
                                           USER_COLUMN,
                                           {"Event", "event"},
                                           {"What", "what", CELL_CODE},
                                           SESSION_COLUMN}},
};

static const Section sessions_section = {
    .order = "time",
    .columns = {{"Started", "time", CELL_TIME},
                SESSION_COLUMN,
                USER_COLUMN,
                {"Project", "project", CELL_PROJECT},
                {"Command", "command", CELL_CODE},
                {"Took", "duration_ms", CELL_AMOUNT},
                {"Status", "status", CELL_AMOUNT},
                {"Denied", "denied", CELL_COUNT},
                {"Tokens", "tokens", CELL_COUNT},
                {"Files", "changes"}},
};

static const char *const cell_classes[] = {
    [CELL_WORD] = "word",     [CELL_TEXT] = "text", [CELL_CODE] = "code",    [CELL_COUNT] = "number",
    [CELL_AMOUNT] = "number", [CELL_TIME] = "word", [CELL_SESSION] = "word", [CELL_PROJECT] = "project",
};

typedef struct {
    const char *name;
    const json_t *row, *rank;
} Entry;

// The larger first: times by their text, and counts by their value.
static int compare_ranks(const json_t *one, const json_t *other) {
    if (json_is_string(one) && json_is_string(other))
        return strcmp(json_string_value(other), json_string_value(one));
    if (json_integer_value(one) == json_integer_value(other))
        return 0;
    return json_integer_value(one) > json_integer_value(other) ? -1 : 1;
}

static int compare_entries(const void *first, const void *second) {
    const Entry *one = first, *other = second;
    int order = compare_ranks(one->rank, other->rank);
    return order ? order : strcmp(one->name, other->name);
}

static void print_cell(FILE *page, const Summary *summary, const Column *column, const json_t *row) {
    AUTO_FREE char *text = describe_field(row, column->key);
    html_print(page, "<td class=\"%s\">", cell_classes[column->kind]);
    if (!text[0] || (column->kind == CELL_COUNT && !json_integer_at(row, column->key)))
        html_print(page, "<span class=\"none\">&ndash;</span>");
    else if (column->kind == CELL_COUNT)
        html_print_count(page, json_integer_at(row, column->key));
    else if (column->kind == CELL_TIME)
        html_print_time(page, text);
    else if (column->kind == CELL_PROJECT)
        html_print(page, "<span title=\"%s\">%s</span>", text, path_name(text));
    else if (column->kind == CELL_SESSION && json_object_get(summary->sessions, json_text_at(row, "anchor")))
        html_print(page, "<a href=\"#s%s\"><code>%s</code></a>", json_text_at(row, "anchor"), text);
    else if (column->kind == CELL_SESSION && json_object_get(row, "account"))
        html_print(page, "<code title=\"account %s, policy %s\">%s</code>", json_text_at(row, "account"),
                   json_text_at(row, "policy"), text);
    else if (strlen(text) > MAX_UNFOLDED_BYTES)
        html_print(page, "<div class=\"long\" tabindex=\"0\">%s</div>", text);
    else
        html_print(page, "%s", text);
    if (column->kind == CELL_CODE && json_is_true_at(row, "reported"))
        html_print(page, " <span class=\"tag\">reported</span>");
    html_print(page, "</td>");
}

static void print_row(FILE *page, const Summary *summary, const Section *section, const Entry *entry, bool folded) {
    html_print(page, "<tr class=\"%s\"", folded ? "folded" : "");
    if (section == &sessions_section)
        html_print(page, " id=\"s%s\"", entry->name);
    html_print(page, ">");
    const json_t *source = json_array_get(summary->sources, (size_t)json_integer_at(entry->row, "source"));
    if (json_array_size(summary->sources) > 1)
        html_print(page, "<td class=\"word\">%s</td>", json_text_at(source, "host"));
    for (const Column *column = section->columns; column->heading; column++)
        print_cell(page, summary, column, entry->row);
    html_print(page, "</tr>\n");
}

static void print_table(FILE *page, const Summary *summary, const Section *section, json_t *rows) {
    AUTO_FREE Entry *entries = memory_allocate(json_object_size(rows), sizeof *entries);
    size_t count = 0;
    const char *name = NULL;
    json_t *row = NULL;
    json_object_foreach(rows, name, row)
        entries[count++] = (Entry){.name = name, .row = row, .rank = json_object_get(row, section->order)};
    qsort(entries, count, sizeof *entries, compare_entries);
    html_print(page, "<div class=\"card\"><table><thead><tr>");
    if (json_array_size(summary->sources) > 1)
        html_print(page, "<th>Machine</th>");
    for (const Column *column = section->columns; column->heading; column++)
        html_print(page, "<th class=\"%s\">%s</th>", cell_classes[column->kind], column->heading);
    html_print(page, "</tr></thead><tbody>\n");
    for (size_t i = 0; i < count; i++)
        print_row(page, summary, section, &entries[i], i >= ROWS_AT_FIRST);
    html_print(page, "</tbody></table>");
    if (count > ROWS_AT_FIRST)
        html_print(page, "<label class=\"more\"><input type=\"checkbox\"> Show all %lld rows</label>",
                   (long long)count);
    html_print(page, "</div>\n");
}

static void print_left_out(FILE *page, json_int_t count) {
    if (!count)
        return;
    html_print(page, "<p class=\"about\">");
    html_print_count(page, count);
    html_print(page,
               " more are counted but not listed. Narrow the report, or see <code>sandvault audit log</code>.</p>");
}

void tables_print_sessions(FILE *page, const Summary *summary) {
    if (json_object_size(summary->sessions) == 0)
        html_print(page, "<p class=\"card empty\">No session started.</p>");
    else
        print_table(page, summary, &sessions_section, summary->sessions);
    print_left_out(page, summary->sessions_left_out);
}

void tables_print_all(FILE *page, const Summary *summary) {
    for (AuditSection name = AUDIT_SECTION_NONE + 1; name < AUDIT_SECTION_COUNT; name++) {
        const Section *section = &sections[name];
        const Table *table = &summary->tables[name];
        if (!table->total && !section->when_empty)
            continue;
        html_print(page, "<section id=\"%s\"><h2>%s</h2><p class=\"about\">%s</p>\n", section->id, section->title,
                   section->about);
        if (table->total)
            print_table(page, summary, section, table->rows);
        else
            html_print(page, "<p class=\"card empty\">%s</p>", section->when_empty);
        print_left_out(page, table->left_out);
        html_print(page, "</section>\n");
    }
}
