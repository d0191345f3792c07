// Someone whose records share one allowance: a session, or a caller outside any session.
#pragma once

#include "helper/recorder/ratelimit.h"

typedef struct Author {
    int64_t uid;
    char user[256];
    char session[AUDIT_SESSION_SIZE]; // "" for a caller
    char *project;
    Flood flood;
    bool summary_due;
    size_t links; // a caller's open links
    struct Author *next;
} Author;

// It lasts as long as the recorder, so that connecting again brings no new allowance.
Author *author_for_caller(int64_t uid, const char *user);
// Cleans `fields`, then writes the record or counts it.
void author_record(Author *author, AuditEvent event, const AuditSubject *subject, json_t *fields);
// Writes the summaries that are owed.
void author_settle(Author *author);
void author_settle_callers(void);
