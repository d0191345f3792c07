// Enforces workflow.http on a connection whose replies the gateway does not parse or cannot read. The clock starts
// again whenever the client sends, so a reply has that long from the end of its request.
#pragma once

#include "helper/gateway/pump.h"
#include "helper/gateway/server_side.h"

// 0 if the policy sets none.
int64_t deadline_length_ms(void);
// For the reply thread. Passes the server's bytes to the client until they end, or fails at the deadline.
PumpState deadline_pass_replies(ServerSide *server);
// Tells the person and the audit log that a request was cut off.
void deadline_report(const Endpoint *endpoint);
