#include "helper/recorder/ratelimit.h"

#include <string.h>

#include "lib/audit/fields.h"

enum {
    BURST_BYTES = 256 << 10,
    PROGRAM_BURST_BYTES = 8 << 20, // a build runs programs by the thousand
    REFILL_BYTES_PER_SECOND = 256,
    SESSION_BYTES = 64 << 20,
    MOST_GROUPS = 64,
    LONGEST_NAME = 256,
    FIRST_DELAY_MS = 2000,
    MOST_DOUBLINGS = 10,
};

static const char *const naming_keys[] = {"host", "port", "address", "secret", "program", "tool", "request"};
static const char *const summed_keys[] = {"sent", "received", "tokens"};

static json_t *group_of(const char *session, const json_t *fields) {
    json_t *group = json_object();
    if (session[0])
        json_object_set_new(group, "session", json_from_text(session));
    for (size_t i = 0; i < COUNT_OF(naming_keys); i++) {
        json_t *value = json_object_get(fields, naming_keys[i]);
        if (json_is_integer(value) || (json_is_string(value) && json_string_length(value) <= LONGEST_NAME))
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

static void count(FloodGate *gate, const char *session, const json_t *fields) {
    if (gate->count++ == 0)
        gate->groups = json_object();
    AUTO_JSON *fresh = group_of(session, fields);
    AUTO_FREE char *name = audit_json_text(fresh);
    // Past the limit, one group without a name takes the rest, so the sums stay right.
    bool fits = json_object_get(gate->groups, name) || json_object_size(gate->groups) < MOST_GROUPS;
    const char *key = fits ? name : "{}";
    if (!json_object_get(gate->groups, key))
        json_object_set_new(gate->groups, key, fits ? json_incref(fresh) : json_object());
    json_t *group = json_object_get(gate->groups, key);
    add_to(group, "count", 1);
    for (size_t i = 0; i < COUNT_OF(summed_keys); i++)
        if (json_is_integer(json_object_get(fields, summed_keys[i])))
            add_to(group, summed_keys[i], json_integer_at(fields, summed_keys[i]));
}

bool flood_admit(Flood *flood, AuditEvent event, const char *session, const json_t *fields, size_t size,
                 int64_t now_ms) {
    FloodGate *gate = &flood->gates[event];
    int64_t seconds = (now_ms - gate->updated_ms) / 1000, refill = seconds * REFILL_BYTES_PER_SECOND;
    gate->spent = gate->spent > refill ? gate->spent - refill : 0;
    gate->updated_ms += seconds * 1000;
    // A caller's reports have no end at which a total could start afresh.
    bool has_total = event < AUDIT_FIRST_REPORTED && event != AUDIT_REFUSED;
    if (gate->spent + (int64_t)size > (event == AUDIT_PROGRAM_RUN ? PROGRAM_BURST_BYTES : BURST_BYTES) ||
        (has_total && flood->total + size > SESSION_BYTES)) {
        count(gate, session, fields);
        return false;
    }
    gate->spent += (int64_t)size;
    flood->total += has_total ? size : 0;
    return true;
}

json_t *flood_take_summary(Flood *flood) {
    for (AuditEvent event = 0; event < AUDIT_EVENT_COUNT; event++) {
        FloodGate *gate = &flood->gates[event];
        if (!gate->count)
            continue;
        AUTO_JSON *by_name = TAKE(gate->groups);
        json_t *groups = json_array();
        for (void *each = json_object_iter(by_name); each; each = json_object_iter_next(by_name, each))
            json_array_append(groups, json_object_iter_value(each));
        json_t *summary =
            json_pack("{ss sI so}", "of", audit_event_name(event), "count", (json_int_t)gate->count, "groups", groups);
        gate->count = 0;
        flood->summaries++;
        return summary;
    }
    return NULL;
}

int64_t flood_summary_delay_ms(const Flood *flood) {
    return (int64_t)FIRST_DELAY_MS << (flood->summaries < MOST_DOUBLINGS ? flood->summaries : MOST_DOUBLINGS);
}
