// Where a request goes: its host and its path. Nothing here does input or output.
#pragma once

#include "helper/gateway/http.h"
#include "lib/policy/host.h"

typedef struct {
    char host[HOST_SIZE]; // normalised; "" if the request names none
    uint16_t port;
} Endpoint;

typedef struct {
    Endpoint endpoint;
    bool is_absolute; // the request line names the host, as it does for a proxy
    const char *rest; // the path and query, within the head; may lack the first slash
} Target;

// From the request line if that names a host, and else from the Host header.
bool target_parse(const HttpHead *head, Target *target, Error *error);
// HOST:PORT or [IPV6]:PORT, without the port if it is `usual_port`.
char *endpoint_format(const Endpoint *endpoint, uint16_t usual_port);
// Such as https://example.com or http://[::1]:8080.
char *endpoint_format_origin(const Endpoint *endpoint, bool tls);
bool endpoint_equals(const Endpoint *first, const Endpoint *second);
bool endpoint_is_loopback(const Endpoint *endpoint);
