// macOS has no leases and mounts nothing, so the files are filled before the command starts.
#include "helper/inside/guest/trust.h"

#include <fcntl.h>

#include "lib/proto/upstream.h"

bool trust_take_lease(int fd, void (*on_open)(int signal, void *context)) {
    return false;
}

void trust_release_lease(int fd) {
}

int trust_open_system_roots(void) {
    return open(upstream_roots_for_programs(), O_RDONLY | O_CLOEXEC);
}

char *trust_find_mount_point(int roots) {
    return NULL;
}
