#include "lib/base/tcp.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "lib/base/descriptor.h"

const Address tcp_loopbacks[2] = {ADDRESS_V4(127, 0, 0, 1), ADDRESS_V6_LOOPBACK};

socklen_t tcp_socket_address(const Address *address, uint16_t port, struct sockaddr_storage *storage) {
    if (address_is_v4(address)) {
        struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&v4.sin_addr, address->bytes + V4_OFFSET, sizeof v4.sin_addr);
        memcpy(storage, &v4, sizeof v4);
        return sizeof v4;
    }
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&v6.sin6_addr, address->bytes, sizeof v6.sin6_addr);
    memcpy(storage, &v6, sizeof v6);
    return sizeof v6;
}

static bool find_end(int fd, bool is_local, Address *address, uint16_t *port) {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } end = {.v6 = {0}};
    socklen_t size = sizeof end;
    int result = is_local ? getsockname(fd, &end.any, &size) : getpeername(fd, &end.any, &size);
    if (result != 0)
        return false;
    if (!address_from_socket(&end.any, address))
        return false;
    *port = ntohs(end.any.sa_family == AF_INET ? end.v4.sin_port : end.v6.sin6_port);
    return true;
}

bool tcp_local_end(int fd, Address *address, uint16_t *port) {
    return find_end(fd, true, address, port);
}

bool tcp_remote_end(int fd, Address *address, uint16_t *port) {
    return find_end(fd, false, address, port);
}

// The result is not checked: no option that is set here restricts who can reach a socket.
static void set_option(int fd, int level, int name, int value) {
    setsockopt(fd, level, name, &value, sizeof value);
}

int tcp_open(const Address *address, int type) {
    AUTO_CLOSE int fd = socket(address_is_v4(address) ? AF_INET : AF_INET6, type, 0);
    if (fd < 0)
        return -1;
    // macOS has neither SOCK_CLOEXEC nor SOCK_NONBLOCK.
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) != 0)
        return -1;
    if (!descriptor_set_nonblocking(fd))
        return -1;
    return descriptor_take(&fd);
}

bool tcp_bind(int fd, const Address *address, uint16_t port) {
    int type = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) != 0)
        return false;
    bool is_stream = type == SOCK_STREAM;
    // For TCP this only frees a port from connections that have ended. For UDP it would let another socket share it.
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, is_stream);
    if (!address_is_v4(address))
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    struct sockaddr_storage storage;
    socklen_t size = tcp_socket_address(address, port, &storage);
    if (bind(fd, (struct sockaddr *)&storage, size) != 0)
        return false;
    if (!is_stream)
        return true;
    return listen(fd, SOMAXCONN) == 0;
}

int tcp_listen(const Address *address, uint16_t port, int type) {
    AUTO_CLOSE int fd = tcp_open(address, type);
    if (fd < 0)
        return -1;
    if (!tcp_bind(fd, address, port))
        return -1;
    return descriptor_take(&fd);
}

void tcp_prepare(int fd) {
    fcntl(fd, F_SETFL, 0);
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void tcp_reset_on_close(int fd) {
    struct linger no_wait = {.l_onoff = 1, .l_linger = 0};
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &no_wait, sizeof no_wait);
}
