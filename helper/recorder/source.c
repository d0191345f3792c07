#include "helper/recorder/source.h"

#include <string.h>

#include "helper/recorder/signing.h"
#include "lib/audit/fields.h"
#include "lib/base/clock.h"
#include "lib/base/loop.h"

enum { COMMON_FIELDS_BYTES = 200 };

static Author *callers;

Author *author_for_caller(int64_t uid, const char *user) {
    Author *author = callers;
    while (author && author->uid != uid)
        author = author->next;
    if (!author) {
        author = memory_allocate(1, sizeof *author);
        author->uid = uid;
        author->next = callers;
        callers = author;
    }
    snprintf(author->user, sizeof author->user, "%s", user);
    return author;
}

static void append(AuditEvent event, const AuditSubject *subject, const char *fields) {
    Journal *journal = seal_journal(&(Error){0});
    if (journal)
        journal_append(journal, event, subject, fields);
    seal_soon();
}

static void summarise(void *author) {
    author_settle(author);
}

void author_settle(Author *author) {
    loop_cancel(summarise, author);
    author->summary_due = false;
    for (json_t *summary = NULL; (summary = flood_take_summary(&author->flood)); json_decref(summary)) {
        bool reported = audit_event_find(json_string_value(json_object_get(summary, "of"))) >= AUDIT_FIRST_REPORTED;
        AUTO_FREE char *fields = audit_fields_text(summary);
        append(AUDIT_FLOOD, &(AuditSubject){author->uid, author->user, author->session, author->project, reported},
               fields);
    }
}

void author_settle_callers(void) {
    for (Author *author = callers; author; author = author->next)
        author_settle(author);
}

void author_record(Author *author, AuditEvent event, const AuditSubject *subject, json_t *fields) {
    AUTO_FREE char *text = audit_fields_text(fields);
    size_t size = COMMON_FIELDS_BYTES + strlen(text) + (subject->project ? strlen(subject->project) : 0);
    const char *session = author->session[0] || !subject->session ? "" : subject->session;
    // Only a person can say yes, so no flood of questions may turn that into a mere count.
    bool approved = event == AUDIT_APPROVAL_ANSWERED && json_is_true_at(fields, "approved");
    if (event == AUDIT_SESSION_END || approved ||
        flood_admit(&author->flood, event, session, fields, size, clock_now_ms())) {
        append(event, subject, text);
    } else if (!author->summary_due) {
        author->summary_due = true;
        loop_after(flood_summary_delay_ms(&author->flood), summarise, author);
    }
}
