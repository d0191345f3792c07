// How the CLI adds to the audit log. The service cannot check what it says, so the record is marked "reported".
#pragma once

#include "lib/audit/event.h"
#include "lib/base/json.h"

// `event` is one whose reporter is AUDIT_BY_CALLER. `session` is an ID and `project` a path; either may be
// NULL. Takes `fields` over: an object, or NULL. They are redacted and cut to size. Make strings with json_from_text.
// What happened has happened, so a failure is only a warning, and with no service running it is silent.
// The first call opens a connection to the helper. Not for use from two threads at once.
void audit_report(AuditEvent event, const char *session, const char *project, json_t *fields);
