// What the gateway reports: each report goes to the audit log and into the session's totals, and the first denial of
// each host to the person.
#pragma once

#include "helper/supervisor/dispatch.h"
#include "lib/base/json.h"

Handler traffic_take_connection; // GATEWAY_CONNECTION
Handler traffic_take_denial;     // GATEWAY_DENIED

// An array of {host, port, connections, sent, received, denied, quiet}, in order of first use. Port 0 is a name
// look-up.
const json_t *traffic_totals(void);
