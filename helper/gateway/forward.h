// Passes a plain HTTP request on. It is written out afresh, so the server frames it as the gateway did.
#pragma once

#include "helper/gateway/server_side.h"

// Whether the request, and each host that it names, may go to `endpoint`.
bool forward_admits(const HttpHead *head, const Target *target, const Endpoint *endpoint, Error *error);
// `in_tunnel` keeps the request's target as it is. An error with code 0 means that a side has hung up.
bool forward_request(Uplink *uplink, const HttpHead *head, const Target *target, bool in_tunnel, Error *error);
