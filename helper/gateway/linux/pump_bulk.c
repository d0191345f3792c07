#include "helper/gateway/pump.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"

// All gateways share one uid, and so one allowance of pipe memory. Each takes little, and only while bytes flow.
enum { PIPE_BYTES = 1 << 20, MOST_PIPES = 4, QUIET_MS = 200 };

static atomic_int pipes_in_use;

static PumpState splice_through(Pump *pump, const int ends[2]) {
    while (pump->left > 0 && descriptor_wait(pump->from, POLLIN, clock_now_ms() + QUIET_MS)) {
        ssize_t held = splice(pump->from, NULL, ends[1], NULL, pump->left < PIPE_BYTES ? pump->left : PIPE_BYTES, 0);
        if (held <= 0)
            return held == 0 ? PUMP_END : PUMP_READ_FAILED;
        pump->left -= (uint64_t)held;
        *pump->moved += (uint64_t)held;
        for (ssize_t count = 0; held > 0; held -= count)
            if ((count = splice(ends[0], NULL, pump->to, NULL, (size_t)held, 0)) <= 0)
                return PUMP_WRITE_FAILED;
    }
    return PUMP_GOING;
}

PumpState pump_bulk(Pump *pump) {
    int ends[2] = {-1, -1};
    bool has_pipe =
        ++pipes_in_use <= MOST_PIPES && descriptor_pipe(ends) && fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES) > 0;
    PumpState state = has_pipe ? splice_through(pump, ends) : PUMP_GOING;
    descriptor_close(&ends[0]);
    descriptor_close(&ends[1]);
    pipes_in_use--;
    return state;
}

// Loopback has no congestion, and a default such as BBR would pace it with timers. Any user may choose Reno.
void pump_tune_listener(int fd) {
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno" - 1);
}
