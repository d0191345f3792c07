// Serves one connection from inside the session, to its end.
#pragma once

#include "helper/gateway/client.h"

// What was dialled says what the connection is: one for the proxy or the broker, or one meant for a host.
void proxy_serve(Peer *peer);
// Comes first, and never waits. False if the connection is for a host that is refused, which is reported.
bool proxy_screen(const Peer *peer, Error *error);
