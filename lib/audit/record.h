// One line of the audit log, and the hash that chains it to the line before. docs/audit.md specifies the format.
#pragma once

#include "lib/audit/event.h"
#include "lib/base/json.h"

#define AUDIT_NO_USER (-1)

enum {
    AUDIT_FORMAT = 1,
    AUDIT_HASH_SIZE = 65, // BLAKE2b-256 in hexadecimal, with a NUL
    AUDIT_TIME_SIZE = 25,
    AUDIT_SESSION_SIZE = 64,
    AUDIT_LONGEST_LINE = 128 << 10,
};

// A place in the chain. The chain starts at AUDIT_ORIGIN.
typedef struct {
    uint64_t sequence;
    char hash[AUDIT_HASH_SIZE];
} AuditPoint;

#define AUDIT_ORIGIN ((AuditPoint){0, "0000000000000000000000000000000000000000000000000000000000000000"})

// Whose record it is. Each string may be NULL or "".
typedef struct {
    int64_t uid; // or AUDIT_NO_USER
    const char *user, *session, *project;
    bool reported;
} AuditSubject;

// What every line starts and ends with, read without a JSON parser so that a large log is quick to check and search.
typedef struct {
    AuditPoint point;
    char time[AUDIT_TIME_SIZE], event[32], session[AUDIT_SESSION_SIZE];
    int64_t uid;
} AuditRecord;

// Appends a line that follows `tip`, and moves `tip` to it. `fields` is the text of a JSON object.
void audit_record_format(Buffer *lines, AuditPoint *tip, AuditEvent event, const AuditSubject *subject,
                         const char *fields);
// False if the line, which has no newline, is not shaped like a record.
bool audit_record_parse(const char *line, size_t size, AuditRecord *record);
// Whether a line that parsed has the hash that it must have after `previous`.
bool audit_record_follows(const char *line, size_t size, const AuditPoint *previous);

void audit_hash(const void *bytes, size_t size, char hash[AUDIT_HASH_SIZE]);
// RFC 3339 in UTC with milliseconds, so that times compare as text.
void audit_time_format(int64_t milliseconds, char time[AUDIT_TIME_SIZE]);
int64_t audit_time_now(void);
// Letters, digits, - and _, and short enough.
bool audit_session_is_valid(const char *session);
// "SEQUENCE:HASH".
char *audit_point_format(const AuditPoint *point);
bool audit_point_parse(const char *text, AuditPoint *point, Error *error);
