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
    ENDING_SIZE = sizeof HASH_OPENING - 1 + HASH_DIGITS + 2,
    LONGEST_NUMBER = 18,
};

typedef struct {
    const char *at, *end;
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
    text_append(lines, "{\"sequence\":%" PRIu64 ",\"time\":\"%s\",\"event\":\"%s\"", ++tip->sequence, now,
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
    if (strlen(fields) > 2)
        text_append(lines, ",%.*s", (int)strlen(fields) - 2, fields + 1);
    hash_after(tip->hash, lines->data + start, lines->length - start, tip->hash);
    text_append(lines, HASH_OPENING "%s\"}\n", tip->hash);
}

static bool take(Cursor *cursor, const char *literal) {
    size_t length = strlen(literal);
    bool found = (size_t)(cursor->end - cursor->at) >= length && memcmp(cursor->at, literal, length) == 0;
    cursor->at += found ? length : 0;
    return found;
}

static bool take_number(Cursor *cursor, uint64_t *number) {
    const char *start = cursor->at;
    for (*number = 0; cursor->at < cursor->end && cursor->at - start < LONGEST_NUMBER; cursor->at++) {
        if (*cursor->at < '0' || *cursor->at > '9')
            break;
        *number = *number * 10 + (uint64_t)(*cursor->at - '0');
    }
    return cursor->at > start;
}

// A string without escapes.
static bool take_text(Cursor *cursor, char *text, size_t capacity) {
    const char *close = take(cursor, "\"") ? memchr(cursor->at, '"', (size_t)(cursor->end - cursor->at)) : NULL;
    if (!close || (size_t)(close - cursor->at) >= capacity)
        return false;
    memcpy(text, cursor->at, (size_t)(close - cursor->at));
    text[close - cursor->at] = '\0';
    cursor->at = close + 1;
    return true;
}

bool audit_record_parse(const char *line, size_t size, AuditRecord *record) {
    if (size < ENDING_SIZE)
        return false;
    Cursor start = {line, line + size - ENDING_SIZE}, ending = {start.end, line + size};
    uint64_t uid = (uint64_t)AUDIT_NO_USER;
    record->session[0] = '\0';
    bool valid = take(&start, "{\"sequence\":") && take_number(&start, &record->point.sequence) &&
                 take(&start, ",\"time\":") && take_text(&start, record->time, sizeof record->time) &&
                 take(&start, ",\"event\":") && take_text(&start, record->event, sizeof record->event) &&
                 take(&start, ",\"session\":") &&
                 (take(&start, "null") || take_text(&start, record->session, sizeof record->session)) &&
                 take(&start, ",\"uid\":") && (take(&start, "null") || take_number(&start, &uid)) &&
                 take(&start, ",\"user\":") && take(&ending, ",\"hash\":") &&
                 take_text(&ending, record->point.hash, AUDIT_HASH_SIZE) && take(&ending, "}");
    record->uid = (int64_t)uid;
    return valid && ending.at == ending.end;
}

bool audit_record_follows(const char *line, size_t size, const AuditPoint *previous) {
    char hash[AUDIT_HASH_SIZE];
    hash_after(previous->hash, line, size - ENDING_SIZE, hash);
    return memcmp(hash, line + size - ENDING_SIZE + strlen(HASH_OPENING), HASH_DIGITS) == 0;
}

char *audit_point_format(const AuditPoint *point) {
    return string_format("%" PRIu64 ":%s", point->sequence, point->hash);
}

bool audit_point_parse(const char *text, AuditPoint *point, Error *error) {
    Cursor cursor = {text, text + strlen(text)};
    if (!take_number(&cursor, &point->sequence) || !take(&cursor, ":") || strlen(cursor.at) != HASH_DIGITS ||
        strspn(cursor.at, "0123456789abcdefABCDEF") != HASH_DIGITS)
        return error_set(error, "'%s' is not a chain head: a record's sequence, a colon, and its hash of %d digits",
                         text, HASH_DIGITS);
    for (size_t i = 0; i < AUDIT_HASH_SIZE; i++)
        point->hash[i] = (char)tolower((unsigned char)cursor.at[i]);
    return true;
}
