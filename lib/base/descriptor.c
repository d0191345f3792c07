#include "lib/base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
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

bool descriptor_write_all(int fd, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)bytes + done, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR && !(errno == EAGAIN && descriptor_wait(fd, POLLOUT, NO_DEADLINE)))
            return false;
    }
    return true;
}

bool descriptor_set_nonblocking(int fd) {
    return fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK) == 0;
}

// macOS cannot ask for this as it creates a pipe or socket. No program forks from one thread while another opens one.
static bool close_on_exec(int fd) {
    return fd >= 0 && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0;
}

bool descriptor_pipe(int ends[2]) {
    return pipe(ends) == 0 && close_on_exec(ends[0]) && close_on_exec(ends[1]);
}

bool descriptor_socket_pair(int ends[2]) {
    return socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && close_on_exec(ends[0]) && close_on_exec(ends[1]);
}

static int open_socket(const char *path, bool listens) {
    struct sockaddr_un named = {.sun_family = AF_UNIX};
    errno = ENAMETOOLONG;
    if ((size_t)snprintf(named.sun_path, sizeof named.sun_path, "%s", path) >= sizeof named.sun_path)
        return -1;
    const struct sockaddr *address = (const struct sockaddr *)&named;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (!close_on_exec(fd) || (listens ? bind(fd, address, sizeof named) : connect(fd, address, sizeof named)) != 0)
        return -1;
    return !listens || (listen(fd, SOMAXCONN) == 0 && descriptor_set_nonblocking(fd)) ? descriptor_take(&fd) : -1;
}

int socket_listen(const char *path) {
    return open_socket(path, true);
}

int socket_connect(const char *path) {
    return open_socket(path, false);
}

int socket_accept(int listener) {
    AUTO_CLOSE int fd = accept(listener, NULL, NULL);
    // On macOS it has inherited the listener's O_NONBLOCK.
    return close_on_exec(fd) && fcntl(fd, F_SETFL, 0) == 0 ? descriptor_take(&fd) : -1;
}
