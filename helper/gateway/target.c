#include "helper/gateway/target.h"

#include <string.h>
#include <strings.h>

// The host is the first `length` bytes of `start`, which lies in the request line.
static bool parse_absolute(const char *start, size_t length, Target *target, Error *error) {
    target->is_absolute = true;
    target->rest = start + length;
    AUTO_FREE char *authority = string_format("%.*s", (int)length, start);
    return host_split(authority, target->endpoint.host, &target->endpoint.port, error);
}

bool target_parse(const HttpHead *head, Target *target, Error *error) {
    static const char scheme[] = "http://";
    bool is_connect = strcmp(head->method, "CONNECT") == 0;
    *target = (Target){.endpoint.port = is_connect ? 443 : 80, .rest = head->target};
    if (is_connect)
        return parse_absolute(head->target, strlen(head->target), target, error);
    if (head->target[0] == '/' || strcmp(head->target, "*") == 0) {
        const char *host = http_header(head, "host");
        if (!host)
            return true;
        return host_split(host, target->endpoint.host, &target->endpoint.port, error);
    }
    if (strncasecmp(head->target, scheme, strlen(scheme)) != 0)
        return error_set(error, "the request's target is not an http:// URL; for https, use CONNECT");
    const char *authority = head->target + strlen(scheme);
    return parse_absolute(authority, strcspn(authority, "/?"), target, error);
}

char *endpoint_format(const Endpoint *endpoint, uint16_t usual_port) {
    AUTO_FREE char *host = string_format(strchr(endpoint->host, ':') ? "[%s]" : "%s", endpoint->host);
    if (endpoint->port == usual_port)
        return TAKE(host);
    return string_format("%s:%u", host, endpoint->port);
}

char *endpoint_format_origin(const Endpoint *endpoint, bool tls) {
    AUTO_FREE char *authority = endpoint_format(endpoint, tls ? 443 : 80);
    return string_format("%s://%s", tls ? "https" : "http", authority);
}

bool endpoint_equals(const Endpoint *first, const Endpoint *second) {
    return first->port == second->port && strcmp(first->host, second->host) == 0;
}

bool endpoint_is_loopback(const Endpoint *endpoint) {
    if (strcmp(endpoint->host, "localhost") == 0)
        return true;
    Address address;
    if (!address_parse(endpoint->host, &address))
        return false;
    return address_is_loopback(&address);
}
