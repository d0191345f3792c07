// Serves one connection from inside the session, to its end. The address that the client dialled says what it is:
//   - The gateway's own port: proxy requests (CONNECT, or a whole URL), and requests for the broker.
//   - Any other: a program that knows of no proxy, and whose connection to a host has been led here.
#pragma once

#include "helper/gateway/client.h"

// Comes first, and never waits for the client or the person. False if the client dialled a host that is refused, which
// is reported.
bool proxy_precheck(const Client *client, Error *error);
void proxy_serve(Client *client);
