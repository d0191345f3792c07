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

static bool matches(const AuditQuery *query, const AuditRecord *record) {
    return (query->uid == AUDIT_NO_USER || query->uid == record->uid) &&
           text_starts_with(record->session, query->session) && strcmp(record->time, query->since) >= 0 &&
           (!query->until[0] || strcmp(record->time, query->until) < 0) &&
           (!query->events || query->events >> audit_event_find(record->event) & 1);
}

static void scan_line(Scan *scan, const Lines *lines) {
    const AuditQuery *query = scan->query;
    AuditRecord record;
    bool parsed = audit_record_parse(lines->text, lines->size, &record);
    scan->chain->line = lines->number;
    if (query->verify)
        chain_add(scan->chain, lines->text, lines->size, parsed ? &record : NULL);
    // What a crash left unsigned has no place in a bundle.
    if (query->selection == SELECT_ALL && query->verify && parsed &&
        record.point.sequence > scan->chain->head.end.sequence)
        return;
    if (query->selection == SELECT_ALL || (query->selection == SELECT_MATCHES && parsed && matches(query, &record)))
        scan->stopped = !scan->visitor.visit(lines->text, lines->size, scan->visitor.context);
}

static bool check_read(const Lines *lines, const char *name, Error *error) {
    errno = lines->failure;
    return !lines->failure || error_errno(error, "cannot read %s", name);
}

// The name of the file after `name`, or NULL.
static char *next_file(int folder, const char *name) {
    AUTO_LIST StringList names = {0};
    AUTO_FREE char *after = string_format("%s+", name);
    return store_list(folder, after, &names, &(Error){0}) && names.count ? string_copy(names.items[0]) : NULL;
}

// Reads on until the recorder has moved to another file. It has finished this one before it makes the next.
static void follow_file(Scan *scan, int folder, const char *name, Lines *lines) {
    for (bool finished = false; !finished && !scan->stopped;) {
        AUTO_FREE char *next = next_file(folder, name);
        finished = next;
        while (!scan->stopped && lines_next(lines))
            scan_line(scan, lines);
        if (!finished && !scan->stopped)
            scan->stopped = !scan->visitor.visit(NULL, 0, scan->visitor.context);
    }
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
    while (!scan->stopped && lines.offset < end && lines_next(&lines))
        scan_line(scan, &lines);
    bool torn = !scan->stopped && lines.offset < end && lines_rest(&lines);
    if (torn && is_last && !log->last_file[0] && scan->chain->tip.sequence >= log->head.end.sequence)
        chain_note(scan->chain, "the last line is torn, as after a crash; the recorder mends that when it starts");
    else if (torn)
        scan_line(scan, &lines);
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
    Scan scan = {query, visitor, &chain};
    char first[STORE_NAME_SIZE];
    store_file_name(log->head.start.sequence + 1, first);
    AUTO_LIST StringList names = {0};
    if (!store_list(log->folder, first, &names, error))
        return NULL;
    if (query->follow && names.count)
        return follow_log(&scan, log, names.items[0], error) ? json_object() : NULL;
    for (size_t i = 0; i < names.count && !scan.stopped; i++) {
        if (log->last_file[0] && strcmp(names.items[i], log->last_file) > 0)
            break;
        if (scan_file(&scan, log, names.items[i], i + 1 == names.count, error))
            continue;
        if (!query->verify)
            return NULL;
        chain_fail(&chain, "%s", error->message);
    }
    if (chain.tip.sequence > log->head.end.sequence)
        chain_note(&chain, "the records after %" PRIu64 " are not signed yet", log->head.end.sequence);
    return query->verify ? chain_finish(&chain) : json_object();
}

// A bundle that went through mail or an editor may have gained a byte-order mark, carriage returns or blank lines.
static bool next_bundle_line(Lines *lines) {
    while (lines_next(lines) || lines_rest(lines)) {
        size_t mark = strlen(BYTE_ORDER_MARK);
        if (lines->number == 1 && lines->size >= mark && memcmp(lines->text, BYTE_ORDER_MARK, mark) == 0) {
            lines->text += mark;
            lines->size -= mark;
        }
        lines->size -= lines->size && lines->text[lines->size - 1] == '\r';
        if (lines->size)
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
    Scan scan = {query, visitor, &chain};
    while (is_bundle && !scan.stopped && next_bundle_line(&lines)) {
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
    return query->verify ? chain_finish(&chain) : json_object();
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
