#include "lib/audit/record.h"

#include <ctype.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "lib/audit/fields.h"
#include "lib/base/text.h"

#define HASH_OPENING ",\"hash\":\""

enum {
    HASH_DIGITS = AUDIT_HASH_SIZE - 1,
    TRAILER_SIZE = sizeof HASH_OPENING - 1 + HASH_DIGITS + 2, // the hash's member, and the closing brace
    MAX_NUMBER_DIGITS = 18,
};

// What is left of a line. A step that does not find what it expects sets `failed`, so the parser checks once, at its
// end.
typedef struct {
    const char *at, *end;
    bool failed;
} Cursor;

static void hash_after(const char *previous, const void *bytes, size_t size, char hash[AUDIT_HASH_SIZE]) {
    crypto_generichash_state state;
    unsigned char digest[HASH_DIGITS / 2];
    crypto_generichash_init(&state, NULL, 0, sizeof digest);
    crypto_generichash_update(&state, (const unsigned char *)previous, strlen(previous));
    crypto_generichash_update(&state, bytes, size);
    crypto_generichash_final(&state, digest, sizeof digest);
    sodium_bin2hex(hash, AUDIT_HASH_SIZE, digest, sizeof digest);
}

void audit_hash(const void *bytes, size_t size, char hash[AUDIT_HASH_SIZE]) {
    hash_after("", bytes, size, hash);
}

void audit_time_format(int64_t milliseconds, char time[AUDIT_TIME_SIZE]) {
    struct tm parts = {0};
    gmtime_r(&(time_t){milliseconds / 1000}, &parts);
    size_t length = strftime(time, AUDIT_TIME_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(time + length, AUDIT_TIME_SIZE - length, ".%03uZ", (unsigned)((uint64_t)milliseconds % 1000));
}

int64_t audit_time_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool audit_session_is_valid(const char *session) {
    size_t length = 0;
    while (isalnum((unsigned char)session[length]) || session[length] == '-' || session[length] == '_')
        length++;
    return !session[length] && length < AUDIT_SESSION_SIZE;
}

static void append_member(Buffer *lines, const char *name, const char *text) {
    AUTO_JSON *value = text && text[0] ? json_from_text(text) : json_null();
    AUTO_FREE char *encoded = audit_json_text(value);
    text_append(lines, ",\"%s\":%s", name, encoded);
}

void audit_record_format(Buffer *lines, AuditPoint *tip, AuditEvent event, const AuditSubject *subject,
                         const char *fields) {
    size_t start = lines->length;
    char now[AUDIT_TIME_SIZE];
    audit_time_format(audit_time_now(), now);
    tip->sequence++;
    text_append(lines, "{\"sequence\":%" PRIu64 ",\"time\":\"%s\",\"event\":\"%s\"", tip->sequence, now,
                audit_event_name(event));
    append_member(lines, "session", subject->session);
    if (subject->uid == AUDIT_NO_USER)
        append_member(lines, "uid", NULL);
    else
        text_append(lines, ",\"uid\":%" PRId64, subject->uid);
    append_member(lines, "user", subject->user);
    if (subject->project && subject->project[0])
        append_member(lines, "project", subject->project);
    if (subject->reported)
        buffer_append_text(lines, ",\"reported\":true");
    // The members of `fields`, without its braces.
    if (strlen(fields) > 2)
        text_append(lines, ",%.*s", (int)strlen(fields) - 2, fields + 1);
    hash_after(tip->hash, lines->data + start, lines->length - start, tip->hash);
    text_append(lines, HASH_OPENING "%s\"}\n", tip->hash);
}

// Moves past `literal` if it comes next.
static bool skip(Cursor *cursor, const char *literal) {
    size_t length = strlen(literal);
    if ((size_t)(cursor->end - cursor->at) < length || memcmp(cursor->at, literal, length) != 0)
        return false;
    cursor->at += length;
    return true;
}

static void expect(Cursor *cursor, const char *literal) {
    if (!skip(cursor, literal))
        cursor->failed = true;
}

static uint64_t expect_number(Cursor *cursor) {
    const char *start = cursor->at;
    uint64_t number = 0;
    for (; cursor->at < cursor->end && cursor->at - start < MAX_NUMBER_DIGITS; cursor->at++) {
        if (*cursor->at < '0' || *cursor->at > '9')
            break;
        number = number * 10 + (uint64_t)(*cursor->at - '0');
    }
    if (cursor->at == start)
        cursor->failed = true;
    return number;
}

// A string without escapes.
static void expect_text(Cursor *cursor, char *text, size_t capacity) {
    expect(cursor, "\"");
    const char *close = memchr(cursor->at, '"', (size_t)(cursor->end - cursor->at));
    if (!close || (size_t)(close - cursor->at) >= capacity) {
        cursor->failed = true;
        return;
    }
    memcpy(text, cursor->at, (size_t)(close - cursor->at));
    text[close - cursor->at] = '\0';
    cursor->at = close + 1;
}

bool audit_record_parse(const char *line, size_t size, AuditRecord *record) {
    if (size < TRAILER_SIZE)
        return false;
    Cursor front = {.at = line, .end = line + size - TRAILER_SIZE};
    expect(&front, "{\"sequence\":");
    record->point.sequence = expect_number(&front);
    expect(&front, ",\"time\":");
    expect_text(&front, record->time, sizeof record->time);
    expect(&front, ",\"event\":");
    expect_text(&front, record->event, sizeof record->event);
    expect(&front, ",\"session\":");
    record->session[0] = '\0';
    if (!skip(&front, "null"))
        expect_text(&front, record->session, sizeof record->session);
    expect(&front, ",\"uid\":");
    record->uid = AUDIT_NO_USER;
    if (!skip(&front, "null"))
        record->uid = (int64_t)expect_number(&front);
    expect(&front, ",\"user\":");

    Cursor trailer = {.at = front.end, .end = line + size};
    expect(&trailer, ",\"hash\":");
    expect_text(&trailer, record->point.hash, AUDIT_HASH_SIZE);
    expect(&trailer, "}");
    return !front.failed && !trailer.failed && trailer.at == trailer.end;
}

bool audit_record_follows(const char *line, size_t size, const AuditPoint *previous) {
    char hash[AUDIT_HASH_SIZE];
    hash_after(previous->hash, line, size - TRAILER_SIZE, hash);
    return memcmp(hash, line + size - TRAILER_SIZE + strlen(HASH_OPENING), HASH_DIGITS) == 0;
}

char *audit_point_format(const AuditPoint *point) {
    return string_format("%" PRIu64 ":%s", point->sequence, point->hash);
}

bool audit_point_parse(const char *text, AuditPoint *point, Error *error) {
    Cursor cursor = {.at = text, .end = text + strlen(text)};
    point->sequence = expect_number(&cursor);
    expect(&cursor, ":");
    bool is_hash = strlen(cursor.at) == HASH_DIGITS && strspn(cursor.at, "0123456789abcdefABCDEF") == HASH_DIGITS;
    if (cursor.failed || !is_hash)
        return error_set(error, "'%s' is not a chain head: a record's sequence, a colon, and its hash of %d digits",
                         text, HASH_DIGITS);
    for (size_t i = 0; i < AUDIT_HASH_SIZE; i++)
        point->hash[i] = (char)tolower((unsigned char)cursor.at[i]);
    return true;
}
