// Unix sockets, made to behave as they do on macOS. The linker sends these calls here.
#include <errno.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/socket.h>

#include "lib/base/clock.h"

#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(select);
WRAPPED(sendmsg);
WRAPPED(setsockopt);
WRAPPED(shutdown);

// The socket whose low-water mark is its whole buffer. Linux's own mark is always 1.
static _Thread_local int marked = -1;

// Only O_NONBLOCK keeps it from waiting for room.
ssize_t __wrap_sendmsg(int socket, const struct msghdr *message, int flags) {
    return __real_sendmsg(socket, message, flags & ~MSG_DONTWAIT);
}

int __wrap_setsockopt(int socket, int level, int name, const void *value, socklen_t size) {
    if (level != SOL_SOCKET || name != SO_SNDLOWAT)
        return __real_setsockopt(socket, level, name, value, size);
    marked = *(const int *)value > 1 ? socket : -1;
    return 0;
}

int __wrap_select(int count, fd_set *readable, fd_set *writable, fd_set *exceptional, struct timeval *timeout) {
    int64_t deadline = timeout ? clock_now_ms() + timeout->tv_sec * 1000 + timeout->tv_usec / 1000 : NO_DEADLINE;
    for (int unread = 0; marked >= 0 && ioctl(marked, SIOCOUTQ, &unread) == 0 && unread > 0; clock_sleep_ms(1))
        if (clock_now_ms() > deadline)
            return 0;
    return __real_select(count, readable, writable, exceptional, timeout);
}

// What has not been read is thrown away.
int __wrap_shutdown(int socket, int how) {
    int result = __real_shutdown(socket, how), cause = errno;
    char lost[4096];
    while (result == 0 && how == SHUT_RD && recv(socket, lost, sizeof lost, MSG_DONTWAIT) > 0)
        continue;
    errno = cause;
    return result;
}
