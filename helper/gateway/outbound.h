// Every connection that the gateway makes to the outside is made here. A name is resolved once, and the addresses
// that were judged are the ones dialled, so a name server cannot swap in another afterwards.
#pragma once

#include "helper/gateway/access.h"
#include "helper/gateway/upstream_proxy.h"

enum { OUTBOUND_CONNECT_TIMEOUT_MS = 30000 };

typedef struct {
    const Client *client; // for whom it is made
    Endpoint endpoint;
    PrivateAddresses private;
    bool plain_http; // an upstream proxy is to be sent the requests themselves, and not CONNECT
    bool direct;     // no upstream proxy is used
} OutboundRequest;

// Returns a blocking connection, or -1 and an error with code 403 or 502. This judges addresses only: the caller must
// have judged the name.
int outbound_connect(const OutboundRequest *request, Error *error);
