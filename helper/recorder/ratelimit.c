#include "helper/recorder/ratelimit.h"

#include <string.h>

#include "lib/audit/fields.h"

enum {
    BURST_BYTES = 256 << 10,
    PROGRAM_BURST_BYTES = 8 << 20, // a build runs programs by the thousand
    REFILL_BYTES_PER_SECOND = 256,
    SESSION_BYTES = 64 << 20,
    MAX_GROUPS = 64,
    MAX_NAME_BYTES = 256,
    FIRST_DELAY_MS = 2000,
    MAX_DOUBLINGS = 10,
};

// Records that agree in these fields are counted as one group, in which the others are added up.
static const char *const naming_keys[] = {"host", "port", "address", "secret", "program", "tool", "request"};
static const char *const summed_keys[] = {"sent", "received", "tokens"};

static json_t *group_of(const char *session, const json_t *fields) {
    json_t *group = json_object();
    if (session[0])
        json_object_set_new(group, "session", json_from_text(session));
    for (size_t i = 0; i < COUNT_OF(naming_keys); i++) {
        json_t *value = json_object_get(fields, naming_keys[i]);
        if (json_is_integer(value) || (json_is_string(value) && json_string_length(value) <= MAX_NAME_BYTES))
            json_object_set(group, naming_keys[i], value);
    }
    return group;
}

static void add_to(json_t *group, const char *key, json_int_t amount) {
    json_int_t sum = 0;
    if (__builtin_add_overflow(json_integer_at(group, key), amount, &sum))
        sum = INT64_MAX;
    json_object_set_new(group, key, json_integer(sum));
}

static json_t *find_or_add_group(json_t *groups, const char *session, const json_t *fields) {
    AUTO_JSON *group = group_of(session, fields);
    AUTO_FREE char *key = audit_json_text(group);
    json_t *existing = json_object_get(groups, key);
    if (existing)
        return existing;
    if (json_object_size(groups) < MAX_GROUPS) {
        json_object_set(groups, key, group);
        return group;
    }
    // Past the limit, one group without a name takes the rest, so the sums stay right.
    if (!json_object_get(groups, "{}"))
        json_object_set_new(groups, "{}", json_object());
    return json_object_get(groups, "{}");
}

static void count_left_out(Allowance *allowance, const char *session, const json_t *fields) {
    if (allowance->count == 0)
        allowance->groups = json_object();
    allowance->count++;
    json_t *group = find_or_add_group(allowance->groups, session, fields);
    add_to(group, "count", 1);
    for (size_t i = 0; i < COUNT_OF(summed_keys); i++)
        if (json_is_integer(json_object_get(fields, summed_keys[i])))
            add_to(group, summed_keys[i], json_integer_at(fields, summed_keys[i]));
}

// By whole seconds. The rest of a second is left for the next call.
static void refill(Allowance *allowance, int64_t now_ms) {
    int64_t seconds = (now_ms - allowance->updated_ms) / 1000;
    int64_t earned = seconds * REFILL_BYTES_PER_SECOND;
    allowance->spent = allowance->spent > earned ? allowance->spent - earned : 0;
    allowance->updated_ms += seconds * 1000;
}

bool ratelimit_admit(RateLimit *limit, AuditEvent event, const char *session, const json_t *fields, size_t size,
                     int64_t now_ms) {
    Allowance *allowance = &limit->allowances[event];
    refill(allowance, now_ms);
    int64_t burst = event == AUDIT_PROGRAM_RUN ? PROGRAM_BURST_BYTES : BURST_BYTES;
    bool is_over_rate = allowance->spent + (int64_t)size > burst;
    // A session's total starts afresh with the next session. A caller's reports and refusals have no such end, so a
    // total would silence them for good.
    bool has_total = audit_event_info(event)->reporter == AUDIT_BY_SERVICE && event != AUDIT_REFUSED;
    bool is_over_total = has_total && limit->total + size > SESSION_BYTES;
    if (is_over_rate || is_over_total) {
        count_left_out(allowance, session, fields);
        return false;
    }
    allowance->spent += (int64_t)size;
    if (has_total)
        limit->total += size;
    return true;
}

json_t *ratelimit_take_summary(RateLimit *limit) {
    for (AuditEvent event = 0; event < AUDIT_EVENT_COUNT; event++) {
        Allowance *allowance = &limit->allowances[event];
        if (!allowance->count)
            continue;
        AUTO_JSON *by_name = TAKE(allowance->groups);
        json_t *groups = json_array();
        for (void *each = json_object_iter(by_name); each; each = json_object_iter_next(by_name, each))
            json_array_append(groups, json_object_iter_value(each));
        json_t *summary = json_pack("{ss sI so}", "of", audit_event_name(event), "count", (json_int_t)allowance->count,
                                    "groups", groups);
        allowance->count = 0;
        limit->summaries++;
        return summary;
    }
    return NULL;
}

int64_t ratelimit_summary_delay_ms(const RateLimit *limit) {
    return (int64_t)FIRST_DELAY_MS << (limit->summaries < MAX_DOUBLINGS ? limit->summaries : MAX_DOUBLINGS);
}
