#include "lib/base/pty.h"

#include <fcntl.h>
#include <stdlib.h>

bool pty_open(int *master, int *terminal) {
    *terminal = -1;
    *master = posix_openpt(O_RDWR | O_NOCTTY);
    if (*master < 0)
        return false;
    if (fcntl(*master, F_SETFD, FD_CLOEXEC) != 0)
        return false;
    if (grantpt(*master) != 0)
        return false;
    if (unlockpt(*master) != 0)
        return false;
    const char *name = ptsname(*master);
    if (!name)
        return false;
    *terminal = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC);
    return *terminal >= 0;
}
