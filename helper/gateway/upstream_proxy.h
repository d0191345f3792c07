// The proxy that the caller's own https_proxy, http_proxy and no_proxy name, such as a company's.
#pragma once

#include "helper/gateway/client.h"
#include "helper/gateway/target.h"

typedef struct {
    Endpoint endpoint;
    char *authorization; // a whole header line, or ""
    char problem[256];   // why it cannot be used, or ""
} UpstreamProxy;

// Reads the settings. Call it before any thread starts.
void upstream_proxy_load(void);
// NULL where the connection goes direct.
const UpstreamProxy *upstream_proxy_for(const Endpoint *endpoint, bool plain_http);
// Sends CONNECT on a connection to the proxy, and reads no byte past its answer.
bool upstream_proxy_open_tunnel(const UpstreamProxy *proxy, const Client *client, int fd, const Endpoint *endpoint,
                                Error *error);
