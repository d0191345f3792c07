#include "lib/base/pty.h"

#include <fcntl.h>
#include <stdlib.h>

bool pty_open(int *master, int *terminal) {
    *master = posix_openpt(O_RDWR | O_NOCTTY);
    bool made = *master >= 0 && fcntl(*master, F_SETFD, FD_CLOEXEC) == 0;
    const char *name = made && grantpt(*master) == 0 && unlockpt(*master) == 0 ? ptsname(*master) : NULL;
    *terminal = name ? open(name, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;
    return *terminal >= 0;
}
