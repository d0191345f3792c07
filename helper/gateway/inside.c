#include "helper/gateway/inside.h"

#include <string.h>

#include "helper/gateway/access.h"
#include "helper/gateway/channel.h"
#include "helper/gateway/outbound.h"
#include "helper/gateway/settings.h"
#include "lib/base/descriptor.h"
#include "lib/base/dial.h"
#include "lib/base/tcp.h"

// The gateway is outside the session's network, so it borrows a socket that belongs to it.
static int connect_inside(const Address *address, uint16_t port) {
    AUTO_CLOSE int fd = channel_ask_socket(!address_is_v4(address));
    if (fd < 0 || !dial_socket(fd, address, port, OUTBOUND_CONNECT_TIMEOUT_MS))
        return -1;
    tcp_prepare(fd);
    return descriptor_take(&fd);
}

int inside_connect_port(uint16_t port) {
    int fd = -1;
    for (size_t i = 0; i < COUNT_OF(tcp_loopbacks) && fd < 0; i++)
        fd = connect_inside(&tcp_loopbacks[i], port);
    return fd;
}

int inside_connect_local(const Endpoint *endpoint) {
    // Where there is a token, the session has no network of its own.
    if (gateway_settings.token[0] || endpoint->port == gateway_settings.port || access_has_rule(endpoint))
        return -1;
    if (strcmp(endpoint->host, "0.0.0.0") == 0 || strcmp(endpoint->host, "::") == 0)
        return inside_connect_port(endpoint->port);
    Address address;
    if (!address_parse(endpoint->host, &address) || !address_is_loopback(&address))
        return -1;
    return connect_inside(&address, endpoint->port);
}
