#include "lib/base/darwin/descriptors.h"

#include "lib/base/memory.h"

enum { ROOM_FOR_MORE = 256 };

// libproc's sizes are in bytes, and its failure is 0.
struct proc_fdinfo *descriptors_list(pid_t process, size_t *count) {
    *count = 0;
    int size = proc_pidinfo(process, PROC_PIDLISTFDS, 0, NULL, 0);
    if (size <= 0)
        return NULL;
    size_t room = (size_t)size / sizeof(struct proc_fdinfo) + ROOM_FOR_MORE;
    struct proc_fdinfo *descriptors = memory_allocate(room, sizeof *descriptors);
    size = proc_pidinfo(process, PROC_PIDLISTFDS, 0, descriptors, (int)(room * sizeof *descriptors));
    if (size > 0)
        *count = (size_t)size / sizeof *descriptors;
    return descriptors;
}

bool descriptors_describe_socket(pid_t process, const struct proc_fdinfo *descriptor, struct socket_fdinfo *info) {
    if (descriptor->proc_fdtype != PROX_FDTYPE_SOCKET)
        return false;
    return proc_pidfdinfo(process, descriptor->proc_fd, PROC_PIDFDSOCKETINFO, info, sizeof *info) == sizeof *info;
}
