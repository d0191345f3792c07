#include "helper/root/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <launch.h>

#include "lib/base/descriptor.h"

// launchd holds the socket, so a caller who comes while the helper restarts waits, and is not refused.
int endpoint_open(Error *error) {
    AUTO_FREE int *fds = NULL;
    size_t count = 0;
    errno = launch_activate_socket("Callers", &fds, &count);
    if (errno != 0 || count != 1) {
        error_errno(error, "launchd has no socket for the helper; start it with `sudo sandvault setup`");
        return -1;
    }
    if (fcntl(fds[0], F_SETFD, FD_CLOEXEC) != 0) {
        error_errno(error, "cannot keep launchd's socket from other programs");
        return -1;
    }
    if (!descriptor_set_nonblocking(fds[0])) {
        error_errno(error, "cannot stop launchd's socket from blocking");
        return -1;
    }
    return fds[0];
}

// A session sees the host's own mounts.
bool endpoint_mounts_changed(void) {
    return false;
}
