#include "lib/base/tcp.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "lib/base/descriptor.h"

const Address tcp_loopbacks[2] = {{{[10] = 0xff, 0xff, 127, 0, 0, 1}}, {{[15] = 1}}};

socklen_t tcp_socket_address(const Address *address, uint16_t port, struct sockaddr_storage *storage) {
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&v4.sin_addr, address->bytes + V4_PREFIX_BITS / 8, sizeof v4.sin_addr);
    memcpy(&v6.sin6_addr, address->bytes, sizeof v6.sin6_addr);
    socklen_t size = address_is_v4(address) ? sizeof v4 : sizeof v6;
    memcpy(storage, address_is_v4(address) ? (void *)&v4 : (void *)&v6, size);
    return size;
}

bool tcp_local_end(int fd, Address *address, uint16_t *port) {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } local = {.v6 = {0}};
    if (getsockname(fd, &local.any, &(socklen_t){sizeof local}) != 0 || !address_from_socket(&local.any, address))
        return false;
    *port = ntohs(local.any.sa_family == AF_INET ? local.v4.sin_port : local.v6.sin6_port);
    return true;
}

static void set_option(int fd, int level, int name, int value) {
    setsockopt(fd, level, name, &value, sizeof value);
}

int tcp_open(const Address *address, int type) {
    AUTO_CLOSE int fd = socket(address_is_v4(address) ? AF_INET : AF_INET6, type, 0);
    return fd >= 0 && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 && descriptor_set_nonblocking(fd) ? descriptor_take(&fd) : -1;
}

bool tcp_bind(int fd, const Address *address, uint16_t port) {
    int type = 0;
    getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, type == SOCK_STREAM);
    if (!address_is_v4(address))
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    struct sockaddr_storage storage;
    socklen_t size = tcp_socket_address(address, port, &storage);
    return bind(fd, (struct sockaddr *)&storage, size) == 0 && (type != SOCK_STREAM || listen(fd, SOMAXCONN) == 0);
}

int tcp_listen(const Address *address, uint16_t port, int type) {
    AUTO_CLOSE int fd = tcp_open(address, type);
    return fd >= 0 && tcp_bind(fd, address, port) ? descriptor_take(&fd) : -1;
}

void tcp_prepare(int fd) {
    fcntl(fd, F_SETFL, 0);
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void tcp_reset_on_close(int fd) {
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
}
