// Large transfers go by splice, through a pipe, so that their bytes are never copied out of the kernel.
#include "helper/gateway/pump.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"

// All gateways share one uid, and so one allowance of pipe memory. Each takes little, and only while bytes flow.
enum { PIPE_BYTES = 1 << 20, MAX_PIPES = 4, QUIET_MS = 200 };

static atomic_int pipes_in_use;

static bool empty_pipe(int pipe_output, int to, size_t held) {
    while (held > 0) {
        ssize_t count = splice(pipe_output, NULL, to, NULL, held, 0);
        if (count <= 0)
            return false;
        held -= (size_t)count;
    }
    return true;
}

static PumpState splice_through(Pump *pump, const int ends[2]) {
    while (pump->left > 0) {
        // A connection that goes quiet gives its pipe back.
        if (!descriptor_wait(pump->from, POLLIN, clock_now_ms() + QUIET_MS))
            break;
        ssize_t held = splice(pump->from, NULL, ends[1], NULL, pump->left < PIPE_BYTES ? pump->left : PIPE_BYTES, 0);
        if (held <= 0)
            return held == 0 ? PUMP_END : PUMP_READ_FAILED;
        pump->left -= (uint64_t)held;
        *pump->moved += (uint64_t)held;
        if (!empty_pipe(ends[0], pump->to, (size_t)held))
            return PUMP_WRITE_FAILED;
    }
    return PUMP_GOING;
}

static bool open_large_pipe(int ends[2]) {
    if (!descriptor_pipe(ends))
        return false;
    return fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES) > 0;
}

// Where there is no pipe to be had, pump_run carries on by copying.
PumpState pump_bulk(Pump *pump) {
    PumpState state = PUMP_GOING;
    int ends[2] = {-1, -1};
    bool has_turn = atomic_fetch_add(&pipes_in_use, 1) < MAX_PIPES;
    if (has_turn && open_large_pipe(ends))
        state = splice_through(pump, ends);
    descriptor_close(&ends[0]);
    descriptor_close(&ends[1]);
    pipes_in_use--;
    return state;
}

// Loopback has no congestion, and a default such as BBR would pace it with timers. Any user may choose Reno.
void pump_tune_listener(int fd) {
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno" - 1);
}
