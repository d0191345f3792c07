#include "lib/audit/event.h"

#include <string.h>

static const AuditEventInfo events[AUDIT_EVENT_COUNT + 1] = {
#define EVENT(symbol, number, ...) [symbol] = {__VA_ARGS__},
#include "lib/audit/event_table.h"
#undef EVENT
    [AUDIT_EVENT_COUNT] = {.name = "", .reporter = AUDIT_BY_NOBODY, .wording = ""},
};

const AuditEventInfo *audit_event_info(AuditEvent event) {
    return &events[event];
}

const char *audit_event_name(AuditEvent event) {
    return events[event].name;
}

AuditEvent audit_event_find(const char *name) {
    if (!name)
        return AUDIT_EVENT_COUNT;
    for (AuditEvent event = 0; event < AUDIT_EVENT_COUNT; event++)
        if (strcmp(events[event].name, name) == 0)
            return event;
    return AUDIT_EVENT_COUNT;
}
