#include "lib/audit/chain.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

// The head's signature vouches for every record. Checkpoints only narrow down where a forgery starts, and each costs
// as much as hashing 64 KiB, so a long log has only a sample of them checked.
enum { MAX_LISTED = 20, FREE_SIGNATURES = 1000, BYTES_PER_SIGNATURE = 64 << 10 };

__attribute__((format(printf, 1, 0))) static json_t *sentence(const char *format, va_list arguments) {
    char text[512];
    vsnprintf(text, sizeof text, format, arguments);
    return json_from_text(text);
}

void chain_fail(Chain *chain, const char *format, ...) {
    if (json_array_size(chain->problems) >= MAX_LISTED)
        return;
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(chain->problems,
                          json_pack("{sI so sI so}", "record", (json_int_t)chain->tip.sequence + 1, "file",
                                    chain->file ? json_from_text(chain->file) : json_null(), "line",
                                    (json_int_t)chain->line, "text", sentence(format, arguments)));
    va_end(arguments);
}

void chain_note(Chain *chain, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (json_array_size(chain->notes) < MAX_LISTED)
        json_array_append_new(chain->notes, sentence(format, arguments));
    va_end(arguments);
}

// Two places have a hash that is known from outside the log: the one that the reader remembers, and the signed head.
static void check_known_hashes(Chain *chain, const AuditPoint *point) {
    bool is_remembered = point->sequence != 0 && point->sequence == chain->remembered.sequence;
    if (is_remembered && strcmp(point->hash, chain->remembered.hash) != 0)
        chain_fail(chain, "record %" PRIu64 " is not the one remembered: the log up to there was rewritten",
                   point->sequence);
    // A checkpoint that failed has said this already, and more exactly.
    if (chain->forged)
        return;
    if (point->sequence == chain->head.end.sequence && strcmp(point->hash, chain->head.end.hash) != 0)
        chain_fail(chain,
                   "the signed head does not match: the log was rewritten between records %" PRIu64 " and %" PRIu64,
                   chain->last_signed + 1, point->sequence);
}

void chain_begin(Chain *chain, const AuditHead *head, const AuditTrust *trust) {
    *chain = (Chain){.head = *head,
                     .remembered = trust->remembered,
                     .tip = head->start,
                     .last_signed = head->start.sequence,
                     .file = chain->file,
                     .line = chain->line,
                     .problems = json_array(),
                     .notes = json_array()};
    if (!head->genuine)
        chain_fail(chain, "the head's signature is wrong: the head was edited");
    else if (!list_contains(&trust->keys, head->key))
        chain_fail(chain, "it is signed with another key, %s", head->key);
    uint64_t remembered = trust->remembered.sequence;
    if (remembered > head->end.sequence)
        chain_fail(chain,
                   "the head is at record %" PRIu64 ", before the remembered %" PRIu64
                   ": the log was cut off or replaced",
                   head->end.sequence, remembered);
    if (remembered && remembered < head->start.sequence)
        chain_fail(chain, "the remembered record %" PRIu64 " has been pruned, so nothing ties this log to it",
                   remembered);
    check_known_hashes(chain, &chain->tip);
}

static void check_signature(Chain *chain, const char *line, size_t size) {
    chain->checkpoints++;
    if (chain->forged || chain->signatures_checked >= FREE_SIGNATURES + chain->bytes / BYTES_PER_SIGNATURE)
        return;
    chain->signatures_checked++;
    chain->forged = !audit_checkpoint_is_genuine(line, size, &chain->tip, chain->head.key);
    if (chain->forged)
        chain_fail(chain,
                   "the checkpoint's signature does not match: the log was rewritten between records %" PRIu64
                   " and %" PRIu64,
                   chain->last_signed + 1, chain->tip.sequence + 1);
    chain->last_signed = chain->tip.sequence;
}

static void note_recovery(Chain *chain, const char *line, size_t size, const AuditRecord *record) {
    AUTO_JSON *object = json_loadb(line, size, 0, NULL);
    chain_note(chain, "record %" PRIu64 " at %s: %s", record->point.sequence, record->time,
               json_text_at(object, "reason"));
}

void chain_add(Chain *chain, const char *line, size_t size, const AuditRecord *record) {
    uint64_t due = chain->tip.sequence + 1;
    chain->bytes += size;
    if (!record) {
        chain_fail(chain, "record %" PRIu64 " is due, but this line is not a record: it was edited or cut", due);
        chain->tip_unknown = true;
        return;
    }
    uint64_t found = record->point.sequence;
    // The line before was not a record, and has been reported. It stood for the one that is missing here.
    if (chain->tip_unknown && found == due + 1)
        chain->tip.sequence++;
    else if (found == due + 1)
        chain_fail(chain, "record %" PRIu64 " is missing: it was removed or moved", due);
    else if (found > due)
        chain_fail(chain, "records %" PRIu64 " to %" PRIu64 " are missing: they were removed or moved", due, found - 1);
    else if (found < due)
        chain_fail(chain, "record %" PRIu64 " comes after record %" PRIu64 ": it was moved or repeated", found,
                   due - 1);
    else if (!audit_record_follows(line, size, &chain->tip))
        chain_fail(chain, "record %" PRIu64 " does not match its hash: it was edited, or the one before it was", due);
    else if (strcmp(record->event, audit_event_name(AUDIT_CHECKPOINT)) == 0)
        check_signature(chain, line, size);
    else if (strcmp(record->event, audit_event_name(AUDIT_LOG_RECOVERED)) == 0)
        note_recovery(chain, line, size, record);
    check_known_hashes(chain, &record->point);
    // Going on from what the line claims keeps one fault from being reported again on every later line.
    chain->tip = record->point;
    chain->tip_unknown = false;
    chain->records++;
}

json_t *chain_finish(Chain *chain) {
    const AuditHead *head = &chain->head;
    if (chain->tip.sequence < head->end.sequence)
        chain_fail(chain, "the log is cut off: it ends at record %" PRIu64 ", but was signed up to record %" PRIu64,
                   chain->tip.sequence, head->end.sequence);
    AUTO_FREE char *end = audit_point_format(&head->end);
    return json_pack("{sb so so so sI sI sI sI ss sO sO}", "ok", json_array_size(chain->problems) == 0, "host",
                     json_from_text(head->host), "key", json_from_text(head->key), "time", json_from_text(head->time),
                     "records", (json_int_t)chain->records, "first", (json_int_t)head->start.sequence + 1, "last",
                     (json_int_t)head->end.sequence, "checkpoints", (json_int_t)chain->checkpoints, "head", end,
                     "problems", chain->problems, "notes", chain->notes);
}

void chain_free(Chain *chain) {
    json_decref(chain->problems);
    json_decref(chain->notes);
    *chain = (Chain){0};
}
