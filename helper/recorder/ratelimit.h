// Bounds what one source can write. Each kind of event has an allowance of its own that refills slowly, so a flood of
// one kind crowds out neither another kind nor another source. What does not fit is counted, and written as a summary.
#pragma once

#include "lib/audit/record.h"

typedef struct {
    int64_t spent, updated_ms; // bytes of the allowance in use, and when that was so
    uint64_t count;            // left out since the last summary
    json_t *groups;            // those, grouped by what they were about
} Allowance;

// Start one as {0}.
typedef struct {
    Allowance allowances[AUDIT_EVENT_COUNT];
    uint64_t total;     // bytes written that count towards a session's total
    uint64_t summaries; // taken so far
} RateLimit;

// Whether a record of `size` bytes may be written. If not, it has been counted. `session` may be "".
bool ratelimit_admit(RateLimit *limit, AuditEvent event, const char *session, const json_t *fields, size_t size,
                     int64_t now_ms);
// The fields of the next summary that is due, or NULL.
json_t *ratelimit_take_summary(RateLimit *limit);
// How long to gather before the next summary. It grows, so that summaries cannot become a flood.
int64_t ratelimit_summary_delay_ms(const RateLimit *limit);
