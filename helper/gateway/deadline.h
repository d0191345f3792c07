// workflow.http, for a connection whose requests and replies the gateway does not parse or cannot read. The clock
// starts again whenever the client sends, so a reply has that long from the end of its request.
#pragma once

#include "helper/gateway/pump.h"
#include "helper/gateway/server_side.h"

// 0 if there is none.
int64_t deadline_length_ms(void);
// Passes the far side's bytes to the peer until their end, or fails at the deadline.
PumpState deadline_pass_back(Uplink *uplink);
// Tells the person and the audit log.
void deadline_report(const Endpoint *endpoint);
