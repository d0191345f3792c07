// Capturing a session's connections. Its network namespace has only loopback, so nothing can leave it. A route makes
// every address a local one there, and a BPF program gives each TCP connection that is not for a loopback address to
// the gateway's listening socket. The gateway then learns from the accepted socket which address was dialled.
#pragma once

#include "lib/base/error.h"

// Both sockets are of the session's namespace. `routing` is a netlink socket that does not block.
bool capture_attach(int listener, int routing, Error *error);
