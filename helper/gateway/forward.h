// Passes a plain HTTP request on. It is written out afresh, so that the server sees it end where the gateway did.
#pragma once

#include "helper/gateway/server_side.h"

// Whether the request, and each host that it names, may go to `endpoint`.
bool forward_check(const HttpHead *head, const Target *target, const Endpoint *endpoint, Error *error);
// `in_tunnel` is for a request that was not addressed to the gateway as a proxy, and so keeps its target and all its
// headers. An error with code 0 means that the client or the server has hung up.
bool forward_request(ServerSide *server, const HttpHead *head, const Target *target, bool in_tunnel, Error *error);
