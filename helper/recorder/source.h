// A source of events, which has a rate limit of its own: a session, or a caller outside any session.
#pragma once

#include "helper/recorder/ratelimit.h"

typedef struct EventSource {
    int64_t uid;
    char user[256];
    char session[AUDIT_SESSION_SIZE]; // "" for a caller
    char *project;
    RateLimit limit;
    bool summary_due;
    size_t connections; // a caller's open connections
    struct EventSource *next;
} EventSource;

// It lasts as long as the recorder, so that connecting again brings no new allowance.
EventSource *event_source_for_caller(int64_t uid, const char *user);
// Redacts `fields` and cuts them to size. Then writes the record or, if it is over the limit, counts it.
void event_source_record(EventSource *source, AuditEvent event, const AuditSubject *subject, json_t *fields);
// Writes the summaries of what the rate limit has left out.
void event_source_summarise(EventSource *source);
void event_source_summarise_callers(void);
