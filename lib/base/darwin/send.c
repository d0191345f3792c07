// Sending on a Unix socket, where XNU differs from Linux in two ways that its manual does not mention.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/darwin/select.h"
#include "lib/base/platform.h"

static bool carries_a_socket(const struct msghdr *message) {
    const struct cmsghdr *rights = CMSG_FIRSTHDR(message);
    for (size_t at = 0; rights && CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
        int fd = -1;
        struct stat status;
        memcpy(&fd, CMSG_DATA(rights) + at, sizeof fd);
        if (fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode))
            return true;
    }
    return false;
}

// With its low-water mark at the size of the peer's buffer, which is that of our own, a socket counts as writable only
// once all has been read.
static void await_reader(int socket) {
    int usual = 0, whole = 0;
    if (getsockopt(socket, SOL_SOCKET, SO_SNDLOWAT, &usual, &(socklen_t){sizeof usual}) != 0 ||
        getsockopt(socket, SOL_SOCKET, SO_RCVBUF, &whole, &(socklen_t){sizeof whole}) != 0 ||
        setsockopt(socket, SOL_SOCKET, SO_SNDLOWAT, &whole, sizeof whole) != 0)
        return;
    int64_t deadline = clock_now_ms() + SEND_WAIT_MS;
    while (select_as_poll(&(struct pollfd){.fd = socket, .events = POLLOUT}, 1, clock_until(deadline)) < 0 &&
           errno == EINTR)
        continue;
    setsockopt(socket, SOL_SOCKET, SO_SNDLOWAT, &usual, sizeof usual);
}

ssize_t platform_send(int socket, const struct msghdr *message) {
    // With MSG_DONTWAIT alone, sendmsg still waits for room.
    int flags = fcntl(socket, F_GETFL);
    if (flags < 0 || fcntl(socket, F_SETFL, flags | O_NONBLOCK) != 0)
        return -1;
    ssize_t count = sendmsg(socket, message, MSG_NOSIGNAL);
    int cause = errno;
    fcntl(socket, F_SETFL, flags);
    // Whenever any Unix socket on the machine is freed, the kernel takes each socket that is held by a message alone
    // for garbage, and shuts its reading side. So the sender must hold it until it has arrived.
    if (count > 0 && carries_a_socket(message))
        await_reader(socket);
    // EMSGSIZE is the answer when the descriptors do not fit in what is left of the buffer.
    errno = cause == EMSGSIZE ? EAGAIN : cause == ENOTCONN ? EPIPE : cause;
    return count;
}
