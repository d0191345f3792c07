// Accepts connections, up to a limit, and gives each a thread. Only the main thread calls these.
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

// Takes over a socket on which the session's connections or its name look-ups arrive.
bool listener_add(int fd, Error *error);
// Offers a port of the session on the host's loopback.
bool listener_publish(uint16_t port, Error *error);
// At the session's end: judges the connections that it made at the last moment, so that each refusal is reported.
void listener_finish(void);
