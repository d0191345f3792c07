// The kinds of event in the audit log. All that is known of each is in its row of lib/audit/event_table.h.
#pragma once

#include <stdbool.h>

typedef enum {
#define EVENT(symbol, number, ...) symbol = (number),
#include "lib/audit/event_table.h"
#undef EVENT
    AUDIT_EVENT_COUNT,
} AuditEvent;

// Who may put an event in the log. The recorder refuses it from anyone else.
typedef enum {
    AUDIT_BY_NOBODY,
    AUDIT_BY_SERVICE,  // a supervisor, which saw it happen
    AUDIT_BY_CALLER,   // the CLI, whose word cannot be checked, so the record is marked "reported"
    AUDIT_BY_RECORDER, // the recorder itself
} AuditReporter;

// Decides its colour in `audit log`.
typedef enum { AUDIT_TONE_PLAIN, AUDIT_TONE_SESSION, AUDIT_TONE_WARNING, AUDIT_TONE_DENIAL } AuditTone;

// The tables of `audit report`, in their order on the page.
typedef enum {
    AUDIT_SECTION_NONE,
    AUDIT_SECTION_DENIALS,
    AUDIT_SECTION_FLAGGED,
    AUDIT_SECTION_HOSTS,
    AUDIT_SECTION_SECRETS,
    AUDIT_SECTION_APPROVALS,
    AUDIT_SECTION_TOOLS,
    AUDIT_SECTION_PROGRAMS,
    AUDIT_SECTION_CHANGES, // of set-up, and undo
    AUDIT_SECTION_COUNT,
} AuditSection;

typedef struct {
    const char *name; // as in the log, such as "session.start"
    AuditReporter reporter;
    // The record in words. {key} stands for a field. Parts are set apart by |, and one that names a field which is
    // absent or empty is left out.
    const char *wording;
    // The rest are optional.
    AuditTone tone;
    AuditSection section;
    bool shows_session;  // for AUDIT_SECTION_CHANGES, whose rows otherwise name no session
    bool is_bookkeeping; // left out of reports, and of the plain listing unless it is asked for
} AuditEventInfo;

// For AUDIT_EVENT_COUNT, a row with no name or wording, which nobody may report.
const AuditEventInfo *audit_event_info(AuditEvent event);
const char *audit_event_name(AuditEvent event);
// AUDIT_EVENT_COUNT if there is none of that name, or `name` is NULL.
AuditEvent audit_event_find(const char *name);
