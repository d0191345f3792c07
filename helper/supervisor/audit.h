// How a supervisor adds to the audit log. The recorder supplies the time, the caller, the session and its project.
#pragma once

#include "lib/audit/event.h"
#include "lib/base/json.h"
#include "lib/proto/project_info.h"

// Takes `fields` over: an object with what lib/audit/event.h lists for the event, or NULL. They may be hostile, and
// are redacted and cut to size. Make strings with json_from_text, since json_pack refuses what is not UTF-8.
// Call it for every occurrence: the recorder summarises a flood. It does not wait for the record to be written.
void audit_record(AuditEvent event, json_t *fields);

// Returns once the record is written. If it cannot be, the session must not start.
bool audit_start_session(Error *error);
// `reason` is NULL if the command ended by itself. Takes `usage` over, an object or NULL.
void audit_end_session(int status, const char *reason, json_t *usage);
void audit_project_removed(const Project *project);
// Records a failed request, if it is one that asks for something.
void audit_refusal(unsigned request, const Error *error);

// Takes the link that root made ahead of time, or -1.
void audit_adopt_link(int link);
// The handler of REQUEST_RECORDER_CONNECT.
bool audit_give_link(Message *request, Message *reply, Error *error);
// The handler of GUEST_PROGRAM.
bool audit_take_program(Message *report, Message *reply, Error *error);
