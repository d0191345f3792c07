// Serves a connection to a host whose requests are judged one by one. TLS is decrypted. What cannot be judged is
// refused, and never carried unread.
#pragma once

#include "helper/gateway/client.h"
#include "helper/gateway/target.h"

// To the connection's end.
void inspect_serve(Client *client, const Endpoint *endpoint);
// Whether some connection has not yet come to its first request. If its client gives up, that is still to be reported.
bool inspect_awaits_a_first_request(void);
