#include "cli/tty/pump.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/loop.h"

// A pipe holds at most 1 MiB. More than that after the end can only come from a process of another session.
enum { CHUNK = 1 << 16, DRAIN_LIMIT = 4 << 20 };

static void take(void *context);
static void give(void *context);

static void wait_for(Pump *pump, short event) {
    loop_unwatch(event == POLLIN ? pump->to : pump->from, event == POLLIN ? POLLOUT : POLLIN);
    loop_watch(event == POLLIN ? pump->from : pump->to, event, event == POLLIN ? take : give, pump);
}

static void end(Pump *pump, int failure) {
    pump->failure = failure;
    pump_stop(pump);
    buffer_free(&pump->pending);
    pump->on_end(pump);
}

static bool must_wait(void) {
    return errno == EAGAIN || errno == EINTR;
}

static ssize_t fill(Pump *pump) {
    ssize_t count = read(pump->from, buffer_reserve(&pump->pending, CHUNK), CHUNK);
    if (count > 0)
        buffer_commit(&pump->pending, (size_t)count);
    if (count > 0 && pump->filter)
        pump->filter(pump, &pump->pending);
    return count;
}

// The caller's pipe or socket cannot be made not to block without that touching its other writers. Waiting in a write
// would stop the guard, so it gets only what it is sure to take.
static ssize_t write_some(const Pump *pump) {
    const Buffer *bytes = &pump->pending;
    if (!pump->may_block)
        return write(pump->to, bytes->data, bytes->length);
    size_t done = 0;
    while (done < bytes->length && poll(&(struct pollfd){pump->to, POLLOUT}, 1, 0) > 0) {
        size_t left = bytes->length - done;
        ssize_t count = write(pump->to, bytes->data + done, left < PIPE_BUF ? left : PIPE_BUF);
        if (count < 0)
            return done ? (ssize_t)done : -1;
        done += (size_t)count;
    }
    return (ssize_t)done;
}

static void give(void *context) {
    Pump *pump = context;
    ssize_t count = pump->pending.length ? write_some(pump) : 0;
    if (count < 0 && !must_wait()) {
        end(pump, errno);
        return;
    }
    buffer_consume(&pump->pending, count < 0 ? 0 : (size_t)count);
    wait_for(pump, pump->pending.length ? POLLOUT : POLLIN);
}

static void take(void *context) {
    Pump *pump = context;
    long count = pump->direct ? pump_splice(pump->from, pump->to) : fill(pump);
    if (count < 0 && pump->direct && errno != EPIPE && !must_wait())
        pump->direct = false;
    else if (count == 0 || (count < 0 && !must_wait()))
        end(pump, 0);
    else if (count < 0 && pump->direct)
        wait_for(pump, POLLOUT);
    else if (!pump->direct)
        give(pump);
}

void pump_start(Pump *pump) {
    struct stat status;
    pump->may_block = !(fcntl(pump->to, F_GETFL) & O_NONBLOCK) && fstat(pump->to, &status) == 0 &&
                      (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
    pump->running = true;
    wait_for(pump, pump->pending.length ? POLLOUT : POLLIN);
}

void pump_stop(Pump *pump) {
    if (pump->running) {
        loop_unwatch(pump->from, POLLIN);
        loop_unwatch(pump->to, POLLOUT);
    }
    pump->running = false;
}

void pump_drain(Pump *pump) {
    bool open = pump->running;
    pump_stop(pump);
    for (ssize_t total = 0, count = 1; open && count > 0 && total < DRAIN_LIMIT; total += count) {
        if (!descriptor_write_all(pump->to, pump->pending.data, pump->pending.length)) {
            pump->failure = errno;
            break;
        }
        buffer_consume(&pump->pending, pump->pending.length);
        count = fill(pump);
    }
    buffer_free(&pump->pending);
}
