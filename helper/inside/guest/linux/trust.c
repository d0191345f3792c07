#include "helper/inside/guest/trust.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/loop.h"
#include "lib/proto/upstream.h"

bool trust_take_lease(int fd, void (*on_open)(int signal, void *context)) {
    static bool is_watching;
    if (!is_watching)
        loop_on_signal(SIGIO, on_open, NULL);
    is_watching = true;
    return fcntl(fd, F_SETLEASE, F_WRLCK) == 0;
}

// A close alone would not do: the lease lasts while any copy of the descriptor does.
void trust_release_lease(int fd) {
    fcntl(fd, F_SETLEASE, F_UNLCK);
}

int trust_open_system_roots(void) {
    return open(upstream_system_bundle(), O_RDONLY | O_CLOEXEC);
}

char *trust_find_mount_point(int roots) {
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", roots);
    char path[PATH_MAX];
    ssize_t length = readlink(link, path, sizeof path);
    return length > 0 ? string_format("%.*s", (int)length, path) : NULL;
}
