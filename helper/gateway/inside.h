// Connections from the gateway to a server in the session's own network. Each function returns one, or -1.
#pragma once

#include "helper/gateway/target.h"

// The server may listen on either loopback address.
int inside_connect_port(uint16_t port);
// For a client that has sent the proxy an address such as 127.0.0.2 or 0.0.0.0. It is -1 for any other endpoint, and
// for one that the policy has a rule for, since that means the host's loopback.
int inside_connect_local(const Endpoint *endpoint);
