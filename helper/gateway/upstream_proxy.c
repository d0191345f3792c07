#include "helper/gateway/upstream_proxy.h"

#include <curl/curl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "helper/gateway/settings.h"
#include "lib/base/base64.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/text.h"

enum { ANSWER_MS = 30000 };

static CompanyProxy for_http, for_tunnels;
static HostRule *exceptions;
static size_t exception_count;

static char *url_part(CURLU *url, CURLUPart part, unsigned flags) {
    char *text = NULL;
    curl_url_get(url, part, &text, flags);
    char *copy = string_copy(text ? text : "");
    curl_free(text);
    return copy;
}

static void load_proxy(CompanyProxy *proxy, const char *variable, const char *text) {
    AUTO_FREE char *whole = string_format("%s%s", strstr(text, "://") ? "" : "http://", text);
    CURLU *url = curl_url();
    bool parsed = curl_url_set(url, CURLUPART_URL, whole, 0) == CURLUE_OK;
    AUTO_FREE char *scheme = url_part(url, CURLUPART_SCHEME, 0), *host = url_part(url, CURLUPART_HOST, 0);
    AUTO_FREE char *port = url_part(url, CURLUPART_PORT, CURLU_DEFAULT_PORT);
    AUTO_FREE char *user = url_part(url, CURLUPART_USER, CURLU_URLDECODE);
    AUTO_FREE char *password = url_part(url, CURLUPART_PASSWORD, CURLU_URLDECODE);
    curl_url_cleanup(url);
    // The value is not quoted back, since it may hold a password.
    if (!parsed || strcmp(scheme, "http") != 0 || !host_normalise(host, proxy->endpoint.host))
        snprintf(proxy->problem, sizeof proxy->problem,
                 "the caller's %s is not like http://[USER:PASSWORD@]HOST:PORT, the only kind of upstream proxy that "
                 "sandvault can use",
                 variable);
    proxy->endpoint.port = (uint16_t)strtoul(port, NULL, 10);
    AUTO_FREE char *pair = string_format("%s:%s", user, password), *encoded = base64_encode(pair);
    proxy->authorization = user[0] ? string_format("Proxy-Authorization: Basic %s\r\n", encoded) : string_copy("");
}

static void add_exception(const char *prefix, const char *entry) {
    AUTO_FREE char *text = string_format("%s%s", prefix, entry);
    HostRule rule;
    if (!host_rule_parse(text, &rule, &(Error){0}))
        return;
    if (!rule.first_port) {
        rule.first_port = 1;
        rule.last_port = UINT16_MAX;
    }
    exceptions = memory_resize(exceptions, exception_count + 1, sizeof *exceptions);
    exceptions[exception_count++] = rule;
}

void company_load(void) {
    if (strcmp(gateway_settings.upstream.no_proxy, "*") == 0)
        return;
    if (gateway_settings.upstream.http_proxy[0])
        load_proxy(&for_http, "http_proxy", gateway_settings.upstream.http_proxy);
    if (gateway_settings.upstream.https_proxy[0])
        load_proxy(&for_tunnels, "https_proxy", gateway_settings.upstream.https_proxy);
    for (const char *at = gateway_settings.upstream.no_proxy; *(at += strspn(at, ", *."));) {
        AUTO_FREE char *entry = string_format("%.*s", (int)strcspn(at, ", "), at);
        add_exception("", entry);
        add_exception("*.", entry);
        at += strlen(entry);
    }
}

const CompanyProxy *company_proxy_for(const Endpoint *endpoint, bool plain_http) {
    const CompanyProxy *proxy = plain_http ? &for_http : &for_tunnels;
    if (!proxy->authorization || endpoint_is_loopback(endpoint))
        return NULL;
    for (size_t i = 0; i < exception_count; i++)
        if (host_rule_matches(&exceptions[i], endpoint->host, endpoint->port))
            return NULL;
    return proxy;
}

bool company_open_tunnel(const CompanyProxy *proxy, int fd, const Endpoint *endpoint, Error *error) {
    AUTO_FREE char *authority = endpoint_format(endpoint, 0);
    AUTO_BUFFER Buffer request = {0}, answer = {0};
    text_append(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", authority, authority, proxy->authorization);
    bool open = descriptor_write_all(fd, request.data, request.length);
    int64_t deadline = clock_now_ms() + ANSWER_MS;
    while (answer.length < 4 || strcmp(answer.data + answer.length - 4, "\r\n\r\n") != 0) {
        if (!open || answer.length == HTTP_MAX_HEAD_BYTES || !descriptor_wait(fd, POLLIN, deadline) ||
            read(fd, buffer_reserve(&answer, 1), 1) != 1)
            return http_error(error, 502, "no answer to CONNECT %s", authority);
        buffer_commit(&answer, 1);
    }
    long status = text_starts_with(answer.data, "HTTP/1.") ? strtol(answer.data + strlen("HTTP/1.1"), NULL, 10) : 0;
    return status / 100 == 2 || http_error(error, 502, "CONNECT %s was answered with status %ld", authority, status);
}
