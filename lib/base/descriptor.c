#include "lib/base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/platform.h"

int descriptor_take(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}

void descriptor_close(int *fd) {
    int saved = errno;
    if (*fd >= 0)
        close(descriptor_take(fd));
    errno = saved;
}

bool descriptor_wait(int fd, short events, int64_t deadline) {
    int ready = 0;
    do
        ready = platform_poll(&(struct pollfd){.fd = fd, .events = events}, 1, clock_until(deadline));
    while (ready < 0 && errno == EINTR);
    if (ready == 0)
        errno = ETIMEDOUT;
    return ready > 0;
}

bool descriptor_may_retry(int fd, short events, int64_t deadline) {
    if (errno == EAGAIN)
        return descriptor_wait(fd, events, deadline);
    return errno == EINTR;
}

bool descriptor_write_all(int fd, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)bytes + done, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (!descriptor_may_retry(fd, POLLOUT, NO_DEADLINE))
            return false;
    }
    return true;
}

bool descriptor_set_nonblocking(int fd) {
    return fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK) == 0;
}

// macOS cannot ask for close-on-exec as it creates a pipe or socket, so it is set afterwards. No child can inherit the
// descriptor in between, because no program of ours forks in one thread while another opens one.
static bool close_on_exec(int fd) {
    return fcntl(fd, F_SETFD, FD_CLOEXEC) == 0;
}

static bool close_both_on_exec(const int ends[2]) {
    if (!close_on_exec(ends[0]))
        return false;
    return close_on_exec(ends[1]);
}

bool descriptor_pipe(int ends[2]) {
    if (pipe(ends) != 0)
        return false;
    return close_both_on_exec(ends);
}

bool descriptor_socket_pair(int ends[2]) {
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return false;
    return close_both_on_exec(ends);
}

// Makes a socket, and fills in the address that it is to be bound or connected to.
static int open_socket(const char *path, struct sockaddr_un *address) {
    if (strlen(path) >= sizeof address->sun_path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path, path, strlen(path));
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (fd < 0)
        return -1;
    if (!close_on_exec(fd))
        return -1;
    return descriptor_take(&fd);
}

int socket_listen(const char *path) {
    struct sockaddr_un address;
    AUTO_CLOSE int fd = open_socket(path, &address);
    if (fd < 0)
        return -1;
    if (bind(fd, (const struct sockaddr *)&address, sizeof address) != 0)
        return -1;
    if (listen(fd, SOMAXCONN) != 0)
        return -1;
    if (!descriptor_set_nonblocking(fd))
        return -1;
    return descriptor_take(&fd);
}

int socket_connect(const char *path) {
    struct sockaddr_un address;
    AUTO_CLOSE int fd = open_socket(path, &address);
    if (fd < 0)
        return -1;
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) != 0)
        return -1;
    return descriptor_take(&fd);
}

int socket_accept(int listener) {
    AUTO_CLOSE int fd = accept(listener, NULL, NULL);
    if (fd < 0)
        return -1;
    if (!close_on_exec(fd))
        return -1;
    // On macOS it has inherited the listener's O_NONBLOCK.
    if (fcntl(fd, F_SETFL, 0) != 0)
        return -1;
    return descriptor_take(&fd);
}
