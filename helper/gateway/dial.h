// Connections to the outside. A name is resolved once, and the addresses that were judged are the ones dialled.
#pragma once

#include "helper/gateway/upstream_proxy.h"

typedef struct {
    Endpoint endpoint;
    bool plain_http;  // a company proxy is to be sent the requests themselves, and not CONNECT
    bool any_network; // a private address needs no rule of its own
    bool direct;      // past any company proxy
} DialRequest;

// Returns a connection, or -1 and an error with code 403 or 502. The caller has had the name itself admitted.
int dial(const DialRequest *request, Error *error);
// Connects an unconnected socket, waiting for the result. Sets errno.
bool dial_socket(int fd, const Address *address, uint16_t port);
