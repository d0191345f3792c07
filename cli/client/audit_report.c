#include "cli/client/audit_report.h"

#include <errno.h>
#include <unistd.h>

#include "cli/client/recorder.h"
#include "cli/ui/output.h"
#include "lib/audit/fields.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/proto/recorder_protocol.h"

enum { RECORDER_TIMEOUT_MS = 15000 };

static int recorder = -1;
// The process that opened it. A forked child opens its own, or the two would take each other's replies.
static pid_t owner;

static bool try_report(const Message *request, Error *error) {
    if (recorder < 0)
        return false;
    if (!wire_send(recorder, request, error))
        return false;
    AUTO_MESSAGE Message reply = {0};
    return wire_await(recorder, &reply, clock_now_ms() + RECORDER_TIMEOUT_MS, error);
}

void audit_report(AuditEvent event, const char *session, const char *project, json_t *fields) {
    AUTO_JSON *owned = fields;
    AUTO_FREE char *text = audit_fields_text(owned);
    AUTO_MESSAGE Message request = {.type = RECORDER_REPORT};
    wire_put_text(&request, audit_event_name(event));
    wire_put_text(&request, session ? session : "");
    wire_put_text(&request, project ? project : "");
    wire_put_text(&request, text);
    Error error = {0};
    if (owner == getpid()) {
        if (try_report(&request, &error))
            return;
        // The recorder may have been restarted since the last report.
        descriptor_close(&recorder);
    }
    owner = getpid();
    recorder = recorder_client_open(&error);
    if (try_report(&request, &error))
        return;
    if (error.code != ECONNREFUSED)
        output_notice("warning: the audit log did not take the %s record: %s", audit_event_name(event), error.message);
}
