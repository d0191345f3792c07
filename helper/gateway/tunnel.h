// The first bytes of a connection that may speak any protocol. If they name a host, it must be an allowed one.
#pragma once

#include "helper/gateway/server_side.h"

// Waits for the peer to speak. True if it has begun an HTTP request, which is left pending. Anything else is judged,
// and carried to its end or cut off.
bool tunnel_carry_unless_http(Uplink *uplink);
// Whether `host`, named within a connection to `endpoint`, may be reached there. "" may.
bool tunnel_admits_name(const Endpoint *endpoint, const char *host, Error *error);
// Turns away a connection that did not come as a proxy request: in words if it speaks HTTP, and else with a reset.
void tunnel_refuse(Peer *peer, const Error *error);
