// Judges the first bytes of a connection that may speak any protocol. One server often serves many names, so a host
// that those bytes name, in a TLS hello or an HTTP request, must be allowed too.
#pragma once

#include "helper/gateway/server_side.h"

// Waits for the client to speak. True if it has begun an HTTP request, which is left pending. Anything else is judged,
// and then carried to its end or cut off.
bool tunnel_carry_unless_http(ServerSide *server);
// For a client that has begun to speak. These leave its bytes pending.
bool tunnel_may_be_tls(Client *client);
// Waits for a whole TLS hello. `host` is the one that it names, or "".
bool tunnel_read_hello(Client *client, char host[HOST_SIZE]);
// Whether `host`, named within a connection to `endpoint`, may be reached there. "" names none, and passes.
bool tunnel_check_inner_host(const Endpoint *endpoint, const char *host, Error *error);
// Turns away a connection that did not come as a proxy request: with a reply if it speaks HTTP, and else with a reset.
void tunnel_refuse(Client *client, const Error *error);
