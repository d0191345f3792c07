#include "cli/ssh/dial.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/tcp.h"

static int dial(const struct addrinfo *address, int64_t patience_ms) {
    AUTO_CLOSE int fd = socket(address->ai_family, SOCK_STREAM, 0);
    int failure = 0;
    if (fd < 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) != 0 || !descriptor_set_nonblocking(fd) ||
        (connect(fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS) ||
        !descriptor_wait(fd, POLLOUT, clock_now_ms() + patience_ms) ||
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure}) != 0 || failure)
        return -1;
    tcp_prepare(fd);
    return descriptor_take(&fd);
}

int dial_any_address(const char *name, const char *port, int64_t patience_ms) {
    struct addrinfo *found = NULL;
    if (getaddrinfo(name, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return -1;
    int count = 0, fd = -1;
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        count++;
    for (const struct addrinfo *each = found; each && count > 1 && fd < 0; each = each->ai_next)
        fd = dial(each, patience_ms / count);
    freeaddrinfo(found);
    return fd;
}
