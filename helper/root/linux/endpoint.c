#include "helper/root/endpoint.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/layout.h"

static int mount_table = -1;

// The kernel flags the open mount table once for each change.
bool endpoint_mounts_changed(void) {
    return poll(&(struct pollfd){.fd = mount_table, .events = POLLPRI}, 1, 0) > 0;
}

int endpoint_open(Error *error) {
    mount_table = open("/proc/self/mounts", O_RDONLY | O_CLOEXEC);
    // A dead monitor's children then come to us, where the first process of a container might never reap them.
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
    // We hold the helper's lock, so a socket that is there is a dead helper's. The umask lets anyone connect to ours.
    unlink(LAYOUT_SOCKET);
    mode_t usual = umask(0111);
    int fd = socket_listen(LAYOUT_SOCKET);
    umask(usual);
    if (fd < 0)
        error_errno(error, "cannot listen at %s", LAYOUT_SOCKET);
    return fd;
}
