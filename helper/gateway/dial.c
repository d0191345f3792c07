#include "helper/gateway/dial.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <string.h>

#include "helper/gateway/access.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/tcp.h"

enum { MOST_ADDRESSES = 16, CONNECT_MS = 30000, NEXT_ADDRESS_MS = 250 };

typedef struct {
    Address items[MOST_ADDRESSES];
    size_t count;
} Addresses;

static bool resolve(const char *host, Addresses *found, Error *error) {
    if (strcmp(host, "localhost") == 0)
        *found = (Addresses){{tcp_loopbacks[0], tcp_loopbacks[1]}, 2};
    else
        found->count = address_parse(host, &found->items[0]);
    if (found->count)
        return true;
    struct addrinfo *results = NULL;
    int failure = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &results);
    if (failure)
        return http_error(error, 502, "cannot resolve %s: %s", host, gai_strerror(failure));
    for (const struct addrinfo *at = results; at && found->count < MOST_ADDRESSES; at = at->ai_next)
        found->count += address_from_socket(at->ai_addr, &found->items[found->count]);
    freeaddrinfo(results);
    return found->count || http_error(error, 502, "%s has no address", host);
}

static bool begin_connecting(int fd, const Address *address, uint16_t port) {
    struct sockaddr_storage storage;
    socklen_t size = tcp_socket_address(address, port, &storage);
    return fd >= 0 && (connect(fd, (struct sockaddr *)&storage, size) == 0 || errno == EINPROGRESS);
}

static bool has_connected(int fd) {
    int failure = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    errno = failure;
    return failure == 0;
}

bool dial_socket(int fd, const Address *address, uint16_t port) {
    return begin_connecting(fd, address, port) && descriptor_wait(fd, POLLOUT, clock_now_ms() + CONNECT_MS) &&
           has_connected(fd);
}

// An address that stays silent, as IPv6 does on many networks, delays the next one only briefly (RFC 8305).
static int race(const Addresses *addresses, uint16_t port) {
    struct pollfd attempts[MOST_ADDRESSES];
    size_t started = 0, waiting = 0;
    int winner = -1, failure = ETIMEDOUT;
    for (int64_t deadline = clock_now_ms() + CONNECT_MS; winner < 0 && clock_now_ms() < deadline;) {
        if (started < addresses->count) {
            const Address *address = &addresses->items[started];
            AUTO_CLOSE int fd = tcp_open(address, SOCK_STREAM);
            bool begun = begin_connecting(fd, address, port);
            failure = begun ? failure : errno;
            attempts[started++] = (struct pollfd){begun ? descriptor_take(&fd) : -1, POLLOUT};
            waiting += begun;
        } else if (waiting == 0) {
            break;
        }
        if (waiting == 0 ||
            poll(attempts, started, started < addresses->count ? NEXT_ADDRESS_MS : clock_until(deadline)) <= 0)
            continue;
        for (size_t i = 0; i < started && winner < 0; i++) {
            if (!attempts[i].revents)
                continue;
            winner = has_connected(attempts[i].fd) ? descriptor_take(&attempts[i].fd) : -1;
            failure = errno;
            descriptor_close(&attempts[i].fd);
            waiting--;
        }
    }
    for (size_t i = 0; i < started; i++)
        descriptor_close(&attempts[i].fd);
    errno = failure;
    return winner;
}

static int connect_to(const Endpoint *endpoint, const Addresses *addresses, Error *error) {
    int fd = race(addresses, endpoint->port);
    if (fd < 0)
        http_error(error, 502, "cannot connect to %s, port %u: %s", endpoint->host, endpoint->port, strerror(errno));
    else
        tcp_prepare(fd);
    return fd;
}

static int dial_company(const CompanyProxy *proxy, const DialRequest *request, Error *error) {
    if (proxy->problem[0]) {
        http_error(error, 502, "%s", proxy->problem);
        return -1;
    }
    Addresses addresses = {0};
    bool usable = resolve(proxy->endpoint.host, &addresses, error) &&
                  gate_filter_addresses(&proxy->endpoint, true, addresses.items, &addresses.count, error);
    AUTO_CLOSE int fd = usable ? connect_to(&proxy->endpoint, &addresses, error) : -1;
    if (fd >= 0 && (request->plain_http || company_open_tunnel(proxy, fd, &request->endpoint, error)))
        return descriptor_take(&fd);
    error_wrap(error, "the upstream proxy");
    return -1;
}

int dial(const DialRequest *request, Error *error) {
    const Endpoint *endpoint = &request->endpoint;
    const CompanyProxy *proxy = request->direct ? NULL : company_proxy_for(endpoint, request->plain_http);
    Addresses addresses = {0};
    // Behind a company proxy, outside names often resolve only at the proxy.
    if (!resolve(endpoint->host, &addresses, error))
        return proxy ? dial_company(proxy, request, error) : -1;
    bool literal = address_parse(endpoint->host, &(Address){0});
    if (!gate_filter_addresses(endpoint, request->any_network || literal, addresses.items, &addresses.count, error))
        return -1;
    return proxy ? dial_company(proxy, request, error) : connect_to(endpoint, &addresses, error);
}
