#include "lib/base/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <libproc.h>
#include <mach-o/dyld.h>
#include <stdlib.h>
#include <sys/attr.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/darwin/select.h"
#include "lib/base/memory.h"

bool platform_descriptor_path(int fd, char path[PATH_MAX]) {
    return fcntl(fd, F_GETPATH, path) == 0;
}

bool platform_descriptor_can_read(int fd) {
    int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && (flags & (O_EVTONLY | O_EXEC | O_ACCMODE)) == O_RDONLY;
}

bool platform_executable_path(char path[PATH_MAX]) {
    char as_started[PATH_MAX];
    errno = ENAMETOOLONG;
    if (_NSGetExecutablePath(as_started, &(uint32_t){sizeof as_started}) != 0)
        return false;
    return realpath(as_started, path) != NULL;
}

// There is no closefrom, and the limit on descriptors may be too high to count up to.
void platform_close_from(int first) {
    struct proc_fdinfo open[256];
    // A full list may have left some out, so ask again.
    for (int size = sizeof open; size == sizeof open;) {
        size = proc_pidinfo(getpid(), PROC_PIDLISTFDS, 0, open, sizeof open);
        // Going on without the list would leak descriptors across a trust boundary.
        if (size <= 0)
            abort();
        for (size_t i = 0; i < (size_t)size / sizeof *open; i++)
            if (open[i].proc_fd >= first)
                close(open[i].proc_fd);
    }
}

int select_as_poll(struct pollfd *watches, nfds_t count, int timeout_ms) {
    int highest = 0;
    for (nfds_t i = 0; i < count; i++)
        highest = watches[i].fd > highest ? watches[i].fd : highest;
    // An fd_set is a run of bits, so several side by side make a longer one.
    size_t sets = (size_t)highest / FD_SETSIZE + 1;
    AUTO_FREE fd_set *readable = memory_allocate(sets, sizeof(fd_set));
    AUTO_FREE fd_set *writable = memory_allocate(sets, sizeof(fd_set));
    for (const struct pollfd *watch = watches; watch < watches + count; watch++) {
        if (watch->fd >= 0 && watch->events & POLLIN)
            FD_SET(watch->fd % FD_SETSIZE, &readable[watch->fd / FD_SETSIZE]);
        if (watch->fd >= 0 && watch->events & POLLOUT)
            FD_SET(watch->fd % FD_SETSIZE, &writable[watch->fd / FD_SETSIZE]);
    }
    struct timeval timeout = {.tv_sec = timeout_ms / 1000, .tv_usec = timeout_ms % 1000 * 1000};
    int ready = select(highest + 1, readable, writable, NULL, timeout_ms < 0 ? NULL : &timeout);
    for (struct pollfd *watch = watches; watch < watches + count; watch++) {
        bool asked = ready > 0 && watch->fd >= 0;
        bool in = asked && FD_ISSET(watch->fd % FD_SETSIZE, &readable[watch->fd / FD_SETSIZE]);
        bool out = asked && FD_ISSET(watch->fd % FD_SETSIZE, &writable[watch->fd / FD_SETSIZE]);
        watch->revents = (short)(watch->events & ((in ? POLLIN : 0) | (out ? POLLOUT : 0)));
    }
    return ready;
}

// Given a device, such as a terminal, macOS's poll returns at once with POLLNVAL. select works on one, but cannot tell
// a hang-up from data, so it is used only then.
int platform_poll(struct pollfd *watches, nfds_t count, int timeout_ms) {
    int ready = poll(watches, count, timeout_ms);
    bool has_device = false;
    for (nfds_t i = 0; ready > 0 && i < count; i++) {
        if (!(watches[i].revents & POLLNVAL))
            continue;
        // A descriptor that is not open really is invalid.
        if (fcntl(watches[i].fd, F_GETFD) < 0)
            return ready;
        has_device = true;
    }
    return has_device ? select_as_poll(watches, count, timeout_ms) : ready;
}

bool platform_peer_uid(int fd, uid_t *uid) {
    return getpeereid(fd, uid, &(gid_t){0}) == 0;
}

// There is no chflagsat, and fchflags would need the right to open the file.
void platform_unlock(int folder, const char *name) {
    struct attrlist wanted = {.bitmapcount = ATTR_BIT_MAP_COUNT, .commonattr = ATTR_CMN_FLAGS};
    struct {
        uint32_t size, flags;
    } found;
    if (getattrlistat(folder, name, &wanted, &found, sizeof found, FSOPT_NOFOLLOW) != 0)
        return;
    // The other flags must stay. Without UF_COMPRESSED, for one, a compressed file would read as empty.
    uint32_t flags = found.flags & ~(uint32_t)(UF_IMMUTABLE | UF_APPEND);
    if (flags != found.flags)
        setattrlistat(folder, name, &wanted, &flags, sizeof flags, FSOPT_NOFOLLOW);
}
