// How a supervisor adds to the audit log. The recorder supplies the time, the caller, the session and its project.
#pragma once

#include "helper/supervisor/dispatch.h"
#include "lib/audit/event.h"
#include "lib/base/json.h"
#include "lib/proto/project_info.h"

// Takes `fields` over: an object with what lib/audit/event_table.h lists for the event, or NULL. They may be hostile,
// and are redacted and cut to size. Make strings with json_from_text, since json_pack refuses what is not UTF-8.
// Call it for every occurrence: the recorder summarises a flood. It does not wait for the record to be written.
void audit_record(AuditEvent event, json_t *fields);

// Returns once the record is written. If it cannot be, the session must not start.
bool audit_start_session(Error *error);
// `reason` is NULL if the command ended by itself. Takes `usage` over, an object or NULL.
void audit_end_session(int status, const char *reason, json_t *usage);
void audit_project_removed(const Project *project);
// Records a refused request, if it is one of those that audit.c lists. A request that only looks is not recorded.
void audit_refusal(unsigned request, const Error *error);

// Takes over the connection to the recorder that root made ahead of time. Without one, the first record asks for it.
void audit_adopt_connection(int connection);

Handler audit_connect_caller; // REQUEST_RECORDER_CONNECT
Handler audit_take_program;   // GUEST_PROGRAM
