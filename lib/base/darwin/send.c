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

// Waits until the peer has read all that was sent. A socket counts as writable when the free room reaches its low-water
// mark, so the mark is raised to the size of the peer's whole buffer, which is the same as that of our own.
static void await_reader(int socket) {
    int usual_mark = 0, buffer_size = 0;
    if (getsockopt(socket, SOL_SOCKET, SO_SNDLOWAT, &usual_mark, &(socklen_t){sizeof usual_mark}) != 0)
        return;
    if (getsockopt(socket, SOL_SOCKET, SO_RCVBUF, &buffer_size, &(socklen_t){sizeof buffer_size}) != 0)
        return;
    if (setsockopt(socket, SOL_SOCKET, SO_SNDLOWAT, &buffer_size, sizeof buffer_size) != 0)
        return;
    int64_t deadline = clock_now_ms() + SEND_WAIT_MS;
    struct pollfd watch = {.fd = socket, .events = POLLOUT};
    while (select_as_poll(&watch, 1, clock_until(deadline)) < 0 && errno == EINTR)
        continue;
    setsockopt(socket, SOL_SOCKET, SO_SNDLOWAT, &usual_mark, sizeof usual_mark);
}

ssize_t platform_send(int socket, const struct msghdr *message) {
    // With MSG_DONTWAIT alone, sendmsg still waits for room.
    int flags = fcntl(socket, F_GETFL);
    if (flags < 0)
        return -1;
    if (fcntl(socket, F_SETFL, flags | O_NONBLOCK) != 0)
        return -1;
    ssize_t count = sendmsg(socket, message, MSG_NOSIGNAL);
    int cause = errno;
    fcntl(socket, F_SETFL, flags);
    // Whenever any Unix socket on the machine is freed, the kernel takes each socket that is held by a message alone
    // for garbage, and shuts its reading side. So the sender must hold it until it has arrived.
    if (count > 0 && carries_a_socket(message))
        await_reader(socket);
    // EMSGSIZE is the answer when the descriptors do not fit in what is left of the buffer.
    if (cause == EMSGSIZE)
        cause = EAGAIN;
    errno = cause == ENOTCONN ? EPIPE : cause;
    return count;
}
