#include "helper/recorder/source.h"

#include <string.h>

#include "helper/recorder/signing.h"
#include "lib/audit/fields.h"
#include "lib/base/clock.h"
#include "lib/base/loop.h"

// About what the fields that every record has take up.
enum { COMMON_FIELDS_BYTES = 200 };

static EventSource *callers;

EventSource *event_source_for_caller(int64_t uid, const char *user) {
    EventSource *source = callers;
    while (source && source->uid != uid)
        source = source->next;
    if (!source) {
        source = memory_allocate(1, sizeof *source);
        source->uid = uid;
        source->next = callers;
        callers = source;
    }
    snprintf(source->user, sizeof source->user, "%s", user);
    return source;
}

static void append(AuditEvent event, const AuditSubject *subject, const char *fields) {
    Journal *journal = signing_journal(&(Error){0});
    if (journal)
        journal_append(journal, event, subject, fields);
    signing_schedule();
}

static void on_summary_due(void *source) {
    event_source_summarise(source);
}

void event_source_summarise(EventSource *source) {
    loop_cancel(on_summary_due, source);
    source->summary_due = false;
    for (;;) {
        AUTO_JSON *summary = ratelimit_take_summary(&source->limit);
        if (!summary)
            return;
        // A summary of a caller's reports is no more to be trusted than they are.
        AuditEvent left_out = audit_event_find(json_text_at(summary, "of"));
        AuditSubject subject = {.uid = source->uid,
                                .user = source->user,
                                .session = source->session,
                                .project = source->project,
                                .reported = audit_event_info(left_out)->reporter == AUDIT_BY_CALLER};
        AUTO_FREE char *fields = audit_fields_text(summary);
        append(AUDIT_FLOOD, &subject, fields);
    }
}

void event_source_summarise_callers(void) {
    for (EventSource *source = callers; source; source = source->next)
        event_source_summarise(source);
}

// No flood may turn these into a mere count. Each has a bound of its own: a session has one end, only a person can say
// yes to a question, and the supervisor limits the signatures, and the pushes that pass with no question.
static bool is_exempt(AuditEvent event, const json_t *fields) {
    if (event == AUDIT_APPROVAL_ANSWERED)
        return json_is_true_at(fields, "approved");
    return event == AUDIT_SESSION_END || event == AUDIT_GIT_SIGNED || event == AUDIT_GIT_PUSH;
}

void event_source_record(EventSource *source, AuditEvent event, const AuditSubject *subject, json_t *fields) {
    AUTO_FREE char *text = audit_fields_text(fields);
    if (is_exempt(event, fields)) {
        append(event, subject, text);
        return;
    }
    size_t size = COMMON_FIELDS_BYTES + strlen(text) + (subject->project ? strlen(subject->project) : 0);
    // A caller's summary may span several sessions, so its groups name theirs.
    bool is_caller = source->session[0] == '\0';
    const char *session = is_caller && subject->session ? subject->session : "";
    if (ratelimit_admit(&source->limit, event, session, fields, size, clock_now_ms())) {
        append(event, subject, text);
    } else if (!source->summary_due) {
        source->summary_due = true;
        loop_after(ratelimit_summary_delay_ms(&source->limit), on_summary_due, source);
    }
}
