#include "helper/gateway/outbound.h"

#include <errno.h>
#include <string.h>

#include "helper/gateway/access.h"
#include "helper/gateway/slots.h"
#include "lib/base/descriptor.h"
#include "lib/base/dial.h"
#include "lib/base/tcp.h"

// An address that stays silent, as IPv6 does on many networks, delays the next one only briefly.
enum { NEXT_ADDRESS_MS = 250 };

static bool resolve(const char *host, DialAddresses *found, Error *error) {
    if (strcmp(host, "localhost") == 0) {
        *found = (DialAddresses){.items = {{.address = tcp_loopbacks[0]}, {.address = tcp_loopbacks[1]}}, .count = 2};
        return true;
    }
    Address literal;
    if (address_parse(host, &literal)) {
        *found = (DialAddresses){.items = {{.address = literal}}, .count = 1};
        return true;
    }
    if (!dial_resolve(host, found, error))
        return http_error(error, 502, "%s", error->message);
    return true;
}

static bool is_abandoned(const void *client) {
    return slots_is_abandoned(client);
}

static int connect_to(const Client *client, const Endpoint *endpoint, const DialAddresses *addresses, Error *error) {
    DialTiming timing = {
        .timeout_ms = OUTBOUND_CONNECT_TIMEOUT_MS,
        .next_address_ms = NEXT_ADDRESS_MS,
        .is_cancelled = is_abandoned,
        .context = client,
    };
    int fd = dial_connect(addresses, endpoint->port, timing);
    if (fd < 0) {
        http_error(error, 502, "cannot connect to %s, port %u: %s", endpoint->host, endpoint->port, strerror(errno));
        return -1;
    }
    tcp_prepare(fd);
    return fd;
}

static int open_proxy_connection(const UpstreamProxy *proxy, const OutboundRequest *request, Error *error) {
    DialAddresses addresses;
    if (!resolve(proxy->endpoint.host, &addresses, error))
        return -1;
    // A proxy is usually on a private network. The caller chose it, so only a deny rule keeps the gateway from it.
    if (!access_filter_addresses(&proxy->endpoint, PRIVATE_ALWAYS, &addresses, error))
        return -1;
    AUTO_CLOSE int fd = connect_to(request->client, &proxy->endpoint, &addresses, error);
    if (fd < 0)
        return -1;
    if (request->plain_http)
        return descriptor_take(&fd);
    if (!upstream_proxy_open_tunnel(proxy, request->client, fd, &request->endpoint, error))
        return -1;
    return descriptor_take(&fd);
}

static int connect_through_proxy(const UpstreamProxy *proxy, const OutboundRequest *request, Error *error) {
    if (proxy->problem[0]) {
        http_error(error, 502, "%s", proxy->problem);
        return -1;
    }
    int fd = open_proxy_connection(proxy, request, error);
    if (fd < 0)
        error_wrap(error, "the upstream proxy");
    return fd;
}

int outbound_connect(const OutboundRequest *request, Error *error) {
    const Endpoint *endpoint = &request->endpoint;
    const UpstreamProxy *proxy = request->direct ? NULL : upstream_proxy_for(endpoint, request->plain_http);
    DialAddresses addresses;
    if (!resolve(endpoint->host, &addresses, error)) {
        if (!proxy)
            return -1;
        // Behind a proxy, outside names often resolve only at the proxy.
        return connect_through_proxy(proxy, request, error);
    }
    // Where the host is itself an address, the rule that allowed the host was for that address.
    bool is_literal = address_parse(endpoint->host, &(Address){0});
    if (!access_filter_addresses(endpoint, is_literal ? PRIVATE_ALWAYS : request->private, &addresses, error))
        return -1;
    if (proxy)
        return connect_through_proxy(proxy, request, error);
    return connect_to(request->client, endpoint, &addresses, error);
}
