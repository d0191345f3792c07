#include "helper/gateway/upstream_proxy.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "helper/gateway/settings.h"
#include "helper/gateway/slots.h"
#include "helper/gateway/url.h"
#include "lib/base/base64.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/text.h"
#include "lib/proto/tunnel_reply.h"

enum { ANSWER_TIMEOUT_MS = 30000 };

// Written only by upstream_proxy_load. A proxy that is not set has a NULL `authorization`.
static UpstreamProxy for_http, for_tunnels;
static HostRule *exceptions; // from no_proxy
static size_t exception_count;

static bool read_endpoint(CURLU *url, Endpoint *endpoint) {
    AUTO_FREE char *scheme = url_part(url, CURLUPART_SCHEME, 0);
    AUTO_FREE char *host = url_part(url, CURLUPART_HOST, 0);
    AUTO_FREE char *port = url_part(url, CURLUPART_PORT, CURLU_DEFAULT_PORT);
    endpoint->port = (uint16_t)strtoul(port, NULL, 10);
    if (strcmp(scheme, "http") != 0)
        return false;
    return host_normalise(host, endpoint->host);
}

static char *write_authorization(CURLU *url) {
    AUTO_FREE char *user = url_part(url, CURLUPART_USER, CURLU_URLDECODE);
    if (!user[0])
        return string_copy("");
    AUTO_FREE char *password = url_part(url, CURLUPART_PASSWORD, CURLU_URLDECODE);
    AUTO_FREE char *pair = string_format("%s:%s", user, password);
    AUTO_FREE char *encoded = base64_encode(pair);
    return string_format("Proxy-Authorization: Basic %s\r\n", encoded);
}

// A proxy that cannot be used is still set, so that connections fail with its problem and do not go direct.
static void load_proxy(UpstreamProxy *proxy, const char *variable, const char *text) {
    AUTO_FREE char *with_scheme = string_format("%s%s", strstr(text, "://") ? "" : "http://", text);
    AUTO_URL CURLU *url = curl_url();
    bool is_usable = false;
    if (curl_url_set(url, CURLUPART_URL, with_scheme, 0) == CURLUE_OK)
        is_usable = read_endpoint(url, &proxy->endpoint);
    proxy->authorization = write_authorization(url);
    // The value is not quoted back, since it may hold a password.
    if (!is_usable)
        snprintf(proxy->problem, sizeof proxy->problem,
                 "the caller's %s is not like http://[USER:PASSWORD@]HOST:PORT, the only kind of upstream proxy that "
                 "sandvault can use",
                 variable);
}

static void add_exception(const char *prefix, const char *entry) {
    AUTO_FREE char *text = string_format("%s%s", prefix, entry);
    HostRule rule;
    if (!host_rule_parse(text, &rule, &(Error){0}))
        return;
    // In no_proxy, a host with no port means every port.
    if (!rule.first_port) {
        rule.first_port = 1;
        rule.last_port = UINT16_MAX;
    }
    exceptions = memory_resize(exceptions, exception_count + 1, sizeof *exceptions);
    exceptions[exception_count++] = rule;
}

// "example.com", ".example.com" and "*.example.com" each mean that name and all names below it.
static void load_exceptions(const char *no_proxy) {
    for (;;) {
        no_proxy += strspn(no_proxy, ", *.");
        size_t length = strcspn(no_proxy, ", ");
        if (length == 0)
            return;
        AUTO_FREE char *entry = string_format("%.*s", (int)length, no_proxy);
        add_exception("", entry);
        add_exception("*.", entry);
        no_proxy += length;
    }
}

void upstream_proxy_load(void) {
    const Upstream *upstream = &gateway_settings.upstream;
    if (strcmp(upstream->no_proxy, "*") == 0)
        return;
    if (upstream->http_proxy[0])
        load_proxy(&for_http, "http_proxy", upstream->http_proxy);
    if (upstream->https_proxy[0])
        load_proxy(&for_tunnels, "https_proxy", upstream->https_proxy);
    load_exceptions(upstream->no_proxy);
}

const UpstreamProxy *upstream_proxy_for(const Endpoint *endpoint, bool plain_http) {
    const UpstreamProxy *proxy = plain_http ? &for_http : &for_tunnels;
    if (!proxy->authorization || endpoint_is_loopback(endpoint))
        return NULL;
    for (size_t i = 0; i < exception_count; i++)
        if (host_rule_matches(&exceptions[i], endpoint->host, endpoint->port))
            return NULL;
    return proxy;
}

static bool read_answer(const Client *client, int fd, Buffer *answer) {
    int64_t deadline = clock_now_ms() + ANSWER_TIMEOUT_MS;
    while (!tunnel_reply_is_whole(answer)) {
        if (answer->length == TUNNEL_REPLY_MAX_BYTES)
            return false;
        if (!slots_await_server(client, fd, deadline))
            return false;
        if (read(fd, buffer_reserve(answer, 1), 1) != 1)
            return false;
        buffer_commit(answer, 1);
    }
    return true;
}

bool upstream_proxy_open_tunnel(const UpstreamProxy *proxy, const Client *client, int fd, const Endpoint *endpoint,
                                Error *error) {
    AUTO_FREE char *authority = endpoint_format(endpoint, 0);
    AUTO_BUFFER Buffer request = {0};
    text_append(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", authority, authority, proxy->authorization);
    if (!descriptor_write_all(fd, request.data, request.length))
        return http_error(error, 502, "no answer to CONNECT %s", authority);
    AUTO_BUFFER Buffer answer = {0};
    if (!read_answer(client, fd, &answer))
        return http_error(error, 502, "no answer to CONNECT %s", authority);
    unsigned status = tunnel_reply_status(&answer);
    if (status / 100 != 2)
        return http_error(error, 502, "CONNECT %s was answered with status %u", authority, status);
    return true;
}
