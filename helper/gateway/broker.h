// The broker: judges a request, makes it with the real value in place of each placeholder, and passes the reply on.
// Each function answers the request, if only with a refusal, and returns false if the connection cannot carry another.
#pragma once

#include "helper/gateway/fetcher.h"

// For a request to the gateway's own address. /NAME/PATH goes to PATH under that secret's url.
bool broker_serve_named(Client *client, Fetcher *fetcher, const HttpHead *head, const char *target);
// For a request to a host that is inspected. It goes to `endpoint`, over TLS if the client's connection is.
bool broker_serve_host(Client *client, Fetcher *fetcher, const HttpHead *head, const Target *target,
                       const Endpoint *endpoint);
