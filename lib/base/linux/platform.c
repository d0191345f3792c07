#include "lib/base/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

bool platform_descriptor_path(int fd, char path[PATH_MAX]) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX);
    if (length < 0)
        return false;
    if (length == PATH_MAX) {
        path[0] = '\0';
        errno = ENAMETOOLONG;
        return false;
    }
    path[length] = '\0';
    // What has no path, such as a pipe, reads as "pipe:[123]".
    errno = ENOENT;
    return path[0] == '/';
}

bool platform_descriptor_can_read(int fd) {
    int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && (flags & (O_PATH | O_ACCMODE)) == O_RDONLY;
}

void platform_close_from(int first) {
    // Every kernel with Landlock has close_range. Going on without it would leak descriptors across a trust boundary.
    if (syscall(SYS_close_range, first, ~0U, 0) != 0)
        abort();
}

int platform_poll(struct pollfd *watches, nfds_t count, int timeout_ms) {
    return poll(watches, count, timeout_ms);
}

ssize_t platform_send(int socket, const struct msghdr *message) {
    return sendmsg(socket, message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool platform_peer_uid(int fd, uid_t *uid) {
    struct ucred peer = {.uid = (uid_t)-1};
    bool known = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0;
    *uid = peer.uid;
    return known;
}

// Only root can set such flags here.
void platform_unlock(int folder, const char *name) {
}
