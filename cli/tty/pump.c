#include "cli/tty/pump.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/loop.h"

enum {
    CHUNK_BYTES = 1 << 16,
    // A pipe holds at most 1 MiB. Much more than that after the end can only come from a process of another session.
    MAX_DRAIN_BYTES = 4 << 20,
};

static void on_readable(void *context);
static void on_writable(void *context);

static void wait_to_read(Pump *pump) {
    loop_unwatch(pump->to, POLLOUT);
    loop_watch(pump->from, POLLIN, on_readable, pump);
}

static void wait_to_write(Pump *pump) {
    loop_unwatch(pump->from, POLLIN);
    loop_watch(pump->to, POLLOUT, on_writable, pump);
}

static void wait_for_next(Pump *pump) {
    if (pump->pending.length)
        wait_to_write(pump);
    else
        wait_to_read(pump);
}

static void end(Pump *pump, int failure) {
    pump->failure = failure;
    pump_stop(pump);
    buffer_free(&pump->pending);
    pump->on_end(pump);
}

static bool should_retry(void) {
    return errno == EAGAIN || errno == EINTR;
}

// Returns what read did, which the filter may since have changed.
static ssize_t read_some(Pump *pump) {
    ssize_t count = read(pump->from, buffer_reserve(&pump->pending, CHUNK_BYTES), CHUNK_BYTES);
    if (count <= 0)
        return count;
    buffer_commit(&pump->pending, (size_t)count);
    if (pump->filter)
        pump->filter(pump, &pump->pending);
    return count;
}

// The caller's pipe or socket cannot be made non-blocking, since that would affect its other writers too. Blocking in a
// write would stop the loop, and with it the git guard. So each write is of no more than a ready pipe is sure to take.
static ssize_t write_some(const Pump *pump) {
    const Buffer *bytes = &pump->pending;
    if (!pump->write_may_block)
        return write(pump->to, bytes->data, bytes->length);
    size_t done = 0;
    while (done < bytes->length) {
        struct pollfd ready = {.fd = pump->to, .events = POLLOUT};
        if (poll(&ready, 1, 0) <= 0)
            break;
        size_t left = bytes->length - done;
        ssize_t count = write(pump->to, bytes->data + done, left < PIPE_BUF ? left : PIPE_BUF);
        if (count < 0)
            return done ? (ssize_t)done : -1;
        done += (size_t)count;
    }
    return (ssize_t)done;
}

static void on_writable(void *context) {
    Pump *pump = context;
    if (pump->pending.length) {
        ssize_t count = write_some(pump);
        if (count < 0 && !should_retry()) {
            end(pump, errno);
            return;
        }
        if (count > 0)
            buffer_consume(&pump->pending, (size_t)count);
    }
    wait_for_next(pump);
}

static void splice_some(Pump *pump) {
    long count = pump_splice(pump->from, pump->to);
    if (count > 0)
        return;
    if (count == 0 || errno == EPIPE)
        end(pump, 0);
    else if (should_retry())
        wait_to_write(pump); // there was something to read, so the destination is full
    else
        pump->can_splice = false; // the next turn of the loop copies instead
}

static void on_readable(void *context) {
    Pump *pump = context;
    if (pump->can_splice) {
        splice_some(pump);
        return;
    }
    ssize_t count = read_some(pump);
    if (count == 0 || (count < 0 && !should_retry()))
        end(pump, 0);
    else
        on_writable(pump);
}

static bool is_blocking_pipe_or_socket(int fd) {
    if (fcntl(fd, F_GETFL) & O_NONBLOCK)
        return false;
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    return S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
}

void pump_start(Pump *pump) {
    pump->write_may_block = is_blocking_pipe_or_socket(pump->to);
    pump->running = true;
    wait_for_next(pump);
}

void pump_stop(Pump *pump) {
    if (pump->running) {
        loop_unwatch(pump->from, POLLIN);
        loop_unwatch(pump->to, POLLOUT);
    }
    pump->running = false;
}

static void move_what_is_left(Pump *pump) {
    for (ssize_t total = 0; total < MAX_DRAIN_BYTES;) {
        if (!descriptor_write_all(pump->to, pump->pending.data, pump->pending.length)) {
            pump->failure = errno;
            return;
        }
        buffer_consume(&pump->pending, pump->pending.length);
        ssize_t count = read_some(pump);
        if (count <= 0)
            return;
        total += count;
    }
}

void pump_drain(Pump *pump) {
    if (pump->running) {
        pump_stop(pump);
        move_what_is_left(pump);
    }
    buffer_free(&pump->pending);
}
