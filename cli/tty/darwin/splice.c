// macOS has no splice, so a pump always copies.
#include <errno.h>

#include "cli/tty/pump.h"

long pump_splice(int from, int to) {
    errno = EINVAL;
    return -1;
}
