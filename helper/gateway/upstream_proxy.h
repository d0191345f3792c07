// The upstream proxy that the caller's own https_proxy, http_proxy and no_proxy name.
#pragma once

#include "helper/gateway/target.h"

typedef struct {
    Endpoint endpoint;
    char *authorization; // a whole header line, or ""
    char problem[256];   // why it cannot be used, or ""
} CompanyProxy;

// Reads the settings. Before any thread starts.
void company_load(void);
// NULL where the connection goes direct.
const CompanyProxy *company_proxy_for(const Endpoint *endpoint, bool plain_http);
// Sends CONNECT on a connection to the proxy, and reads no byte past its answer.
bool company_open_tunnel(const CompanyProxy *proxy, int fd, const Endpoint *endpoint, Error *error);
