// Moving bytes between pipes inside the kernel.
#include <fcntl.h>
#include <unistd.h>

#include "cli/tty/pump.h"

enum { USUAL_PIPE_SIZE = 1 << 16, WIDE_PIPE_SIZE = 1 << 20 };

long pump_splice(int from, int to) {
    ssize_t count = splice(from, NULL, to, NULL, WIDE_PIPE_SIZE, SPLICE_F_NONBLOCK);
    // Only once there is bulk data, since wide pipes count against their owner's allowance.
    if (count == USUAL_PIPE_SIZE) {
        fcntl(from, F_SETPIPE_SZ, WIDE_PIPE_SIZE);
        fcntl(to, F_SETPIPE_SZ, WIDE_PIPE_SIZE);
    }
    return count;
}
