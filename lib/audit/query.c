#include "lib/audit/query.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "lib/audit/lines.h"
#include "lib/base/descriptor.h"
#include "lib/base/text.h"

_Static_assert(AUDIT_EVENT_COUNT < 64, "a query has a bit for each event");

typedef struct {
    const AuditQuery *query;
    AuditVisitor visitor;
    Chain *chain;
    bool stopped;
} Scan;

uint64_t audit_query_usual_events(void) {
    // Starting from every bit keeps the events that only a newer recorder knows.
    uint64_t events = UINT64_MAX;
    for (AuditEvent event = 0; event < AUDIT_EVENT_COUNT; event++)
        if (audit_event_info(event)->is_bookkeeping)
            events &= ~AUDIT_BIT(event);
    return events;
}

static bool matches(const AuditQuery *query, const AuditRecord *record) {
    if (query->uid != AUDIT_NO_USER && query->uid != record->uid)
        return false;
    if (!text_starts_with(record->session, query->session))
        return false;
    if (strcmp(record->time, query->since) < 0)
        return false;
    if (query->until[0] && strcmp(record->time, query->until) >= 0)
        return false;
    return !query->events || query->events & AUDIT_BIT(audit_event_find(record->event));
}

// `record` is NULL for a line that is not one.
static bool is_selected(const Scan *scan, const AuditRecord *record) {
    const AuditQuery *query = scan->query;
    if (query->selection == SELECT_MATCHES)
        return record && matches(query, record);
    if (query->selection != SELECT_ALL)
        return false;
    // What a crash left unsigned has no place in a bundle.
    bool is_unsigned = record && record->point.sequence > scan->chain->head.end.sequence;
    return !query->verify || !is_unsigned;
}

static void scan_line(Scan *scan, const Lines *lines) {
    AuditRecord parsed;
    bool is_record = audit_record_parse(lines->text, lines->size, &parsed);
    const AuditRecord *record = is_record ? &parsed : NULL;
    scan->chain->line = lines->number;
    if (scan->query->verify)
        chain_add(scan->chain, lines->text, lines->size, record);
    if (is_selected(scan, record))
        scan->stopped = !scan->visitor.visit(lines->text, lines->size, scan->visitor.context);
}

// Scans whole lines until the offset `end`, or until there are no more.
static void scan_lines(Scan *scan, Lines *lines, uint64_t end) {
    while (!scan->stopped && lines->offset < end) {
        if (!lines_next(lines))
            return;
        scan_line(scan, lines);
    }
}

static json_t *finish(const Scan *scan) {
    if (!scan->query->verify)
        return json_object();
    return chain_finish(scan->chain);
}

static bool check_read(const Lines *lines, const char *name, Error *error) {
    if (!lines->failure)
        return true;
    errno = lines->failure;
    return error_errno(error, "cannot read %s", name);
}

// The name of the file after `name`, or NULL.
static char *next_file(int folder, const char *name) {
    AUTO_LIST StringList names = {0};
    // This sorts after `name`, and before the name of any later file.
    AUTO_FREE char *after = string_format("%s+", name);
    if (!store_list(folder, after, &names, &(Error){0}))
        return NULL;
    return names.count ? string_copy(names.items[0]) : NULL;
}

// Reads on until the recorder has moved to another file.
static void follow_file(Scan *scan, int folder, const char *name, Lines *lines) {
    while (!scan->stopped) {
        // The recorder finishes a file before it makes the next. So look first, and no last record is missed.
        AUTO_FREE char *next = next_file(folder, name);
        scan_lines(scan, lines, UINT64_MAX);
        if (next || scan->stopped)
            return;
        scan->stopped = !scan->visitor.visit(NULL, 0, scan->visitor.context);
    }
}

// A last line with no newline is harmless only at the very end of a log that no recorder is writing, after all that
// was signed. Anywhere else it is checked like any other line.
static void scan_torn_line(Scan *scan, const AuditLog *log, Lines *lines, bool is_last_file) {
    if (!lines_rest(lines))
        return;
    bool has_recorder = log->last_file[0] != '\0';
    bool is_past_head = scan->chain->tip.sequence >= log->head.end.sequence;
    if (is_last_file && !has_recorder && is_past_head)
        chain_note(scan->chain, "the last line is torn, as after a crash; the recorder mends that when it starts");
    else
        scan_line(scan, lines);
}

static bool scan_file(Scan *scan, const AuditLog *log, const char *name, bool is_last, Error *error) {
    scan->chain->file = name;
    scan->chain->line = 0;
    AUTO_CLOSE int fd = store_open(log->folder, name, error);
    if (fd < 0)
        return false;
    AUTO_LINES Lines lines = {.fd = fd};
    uint64_t end = strcmp(name, log->last_file) == 0 ? log->last_size : UINT64_MAX;
    if (scan->query->follow)
        follow_file(scan, log->folder, name, &lines);
    scan_lines(scan, &lines, end);
    if (!scan->stopped && lines.offset < end)
        scan_torn_line(scan, log, &lines, is_last);
    return check_read(&lines, name, error);
}

static bool follow_log(Scan *scan, const AuditLog *log, const char *first, Error *error) {
    AUTO_FREE char *name = string_copy(first);
    while (name && !scan->stopped) {
        if (!scan_file(scan, log, name, false, error))
            return false;
        AUTO_FREE char *done = TAKE(name);
        name = next_file(log->folder, done);
    }
    scan->chain->file = NULL;
    return true;
}

json_t *audit_query_log(const AuditLog *log, const AuditQuery *query, AuditVisitor visitor, Error *error) {
    AUTO_CHAIN Chain chain = {0};
    chain_begin(&chain, &log->head, &query->trust);
    Scan scan = {.query = query, .visitor = visitor, .chain = &chain};
    char first[STORE_NAME_SIZE];
    store_file_name(log->head.start.sequence + 1, first);
    AUTO_LIST StringList names = {0};
    if (!store_list(log->folder, first, &names, error))
        return NULL;
    if (query->follow && names.count) {
        if (!follow_log(&scan, log, names.items[0], error))
            return NULL;
        return json_object();
    }
    for (size_t i = 0; i < names.count && !scan.stopped; i++) {
        if (log->last_file[0] && strcmp(names.items[i], log->last_file) > 0)
            break;
        if (scan_file(&scan, log, names.items[i], i + 1 == names.count, error))
            continue;
        // For a check, a file that cannot be read is a finding and not a failure.
        if (!query->verify)
            return NULL;
        chain_fail(&chain, "%s", error->message);
    }
    if (chain.tip.sequence > log->head.end.sequence)
        chain_note(&chain, "the records after %" PRIu64 " are not signed yet", log->head.end.sequence);
    return finish(&scan);
}

// A bundle may be too large to hold in memory, so it is not read through lib/base/encoding.h. It is ASCII, and only
// the mark that an editor may put before UTF-8 is skipped.
static void skip_byte_order_mark(Lines *lines) {
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (lines->size >= mark && memcmp(lines->text, BYTE_ORDER_MARK, mark) == 0) {
        lines->text += mark;
        lines->size -= mark;
    }
}

static bool next_line_or_rest(Lines *lines) {
    if (lines_next(lines))
        return true;
    return lines_rest(lines);
}

// A bundle that went through mail or an editor may have gained a byte-order mark, carriage returns or blank lines.
static bool next_bundle_line(Lines *lines) {
    while (next_line_or_rest(lines)) {
        if (lines->number == 1)
            skip_byte_order_mark(lines);
        if (lines->size > 0 && lines->text[lines->size - 1] == '\r')
            lines->size--;
        if (lines->size > 0)
            return true;
    }
    lines->size = 0;
    return false;
}

json_t *audit_query_bundle(int fd, const char *name, const AuditQuery *query, AuditVisitor visitor, Error *error) {
    AUTO_LINES Lines lines = {.fd = fd, .text = ""};
    AuditHead head = {.start = AUDIT_ORIGIN, .end = AUDIT_ORIGIN, .genuine = false};
    Error unsigned_reason = {0};
    next_bundle_line(&lines);
    bool is_bundle = audit_head_parse(lines.text, lines.size, &head, &unsigned_reason);
    AUTO_CHAIN Chain chain = {.file = name, .line = lines.number};
    chain_begin(&chain, &head, &query->trust);
    if (!is_bundle) {
        json_array_clear(chain.problems);
        chain_fail(&chain, "not a whole bundle from `sandvault audit export`: %s", unsigned_reason.message);
    }
    Scan scan = {.query = query, .visitor = visitor, .chain = &chain};
    while (is_bundle && !scan.stopped) {
        if (!next_bundle_line(&lines))
            break;
        chain.line = lines.number;
        if (query->verify && chain.tip.sequence == head.end.sequence)
            chain_fail(&chain, "this line follows the last signed record, %" PRIu64 ": it was added or moved",
                       head.end.sequence);
        scan_line(&scan, &lines);
    }
    if (!check_read(&lines, name, error))
        return NULL;
    if (!is_bundle && !query->verify) {
        error_set(error, "%s is not a bundle from `sandvault audit export`: %s", name, unsigned_reason.message);
        return NULL;
    }
    return finish(&scan);
}

void audit_query_put(Message *message, const AuditQuery *query) {
    wire_put_number(message, query->selection);
    wire_put_number(message, query->verify);
    wire_put_number(message, query->follow);
    wire_put_text(message, query->session);
    wire_put_text(message, query->since);
    wire_put_text(message, query->until);
    wire_put_number(message, query->events);
    wire_put_number(message, query->trust.remembered.sequence);
    wire_put_text(message, query->trust.remembered.hash);
}

void audit_query_get(Message *message, AuditQuery *query) {
    query->selection = (AuditSelection)wire_get_number(message, SELECT_ALL);
    query->verify = wire_get_number(message, 1);
    // A check needs an end, so it cannot follow.
    query->follow = wire_get_number(message, !query->verify);
    wire_copy_text(message, query->session, sizeof query->session);
    wire_copy_text(message, query->since, sizeof query->since);
    wire_copy_text(message, query->until, sizeof query->until);
    query->events = wire_get_number(message, UINT64_MAX);
    query->trust.remembered.sequence = wire_get_number(message, INT64_MAX);
    wire_copy_text(message, query->trust.remembered.hash, AUDIT_HASH_SIZE);
}

void audit_query_free(AuditQuery *query) {
    list_free(&query->trust.keys);
}
