// The sockets at which a session's traffic arrives, which are its only way out. Root makes them and hands them on.
#pragma once

#include "lib/proto/wire.h"

// Linux alone: makes them ahead of time, in the network namespace of the process that `process` is a pidfd of.
bool network_prepare(int process, Error *error);
// Makes a connection to any address arrive there too, for programs that ignore the proxy variables. Until then such a
// connection fails. This takes most of a millisecond, so it waits for a need or an idle moment. May be called again.
// Returns why it cannot be done, or "".
const char *network_capture(void);
// Puts the sockets in MONITOR_NETWORK_OPEN's reply.
bool network_hand_over(Message *reply, Error *error);
// An unbound TCP socket of the session's network, or -1 with errno.
int network_socket(bool ipv6);
