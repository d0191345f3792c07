// What the gateway reports: each report goes to the audit log and into the session's totals, and the first denial of
// each host to the person.
#pragma once

#include "lib/base/json.h"
#include "lib/proto/wire.h"

// These take a GATEWAY_VISITED and a GATEWAY_DENIED.
bool traffic_note_visit(Message *message, Message *reply, Error *error);
bool traffic_note_denial(Message *message, Message *reply, Error *error);
// An array of {host, port, connections, sent, received, denied, quiet}, in order of first use. Port 0 is a name
// look-up.
const json_t *traffic_totals(void);
