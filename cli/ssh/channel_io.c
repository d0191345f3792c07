#include "cli/ssh/channel_io.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/platform.h"
#include "lib/proto/wire_stream.h"

enum { READ_BYTES = 64 << 10 };

void channel_loop_watch(ChannelLoop *loop, int fd, short events) {
    loop->watches = memory_resize(loop->watches, loop->watch_count + 1, sizeof *loop->watches);
    loop->watches[loop->watch_count++] = (struct pollfd){.fd = fd, .events = events};
}

static bool is_connected(ssh_session session) {
    return ssh_is_connected(session) && !(ssh_get_status(session) & (SSH_CLOSED | SSH_CLOSED_ERROR));
}

static void watch_connection(ChannelLoop *loop, ssh_session session) {
    bool has_output = (ssh_get_poll_flags(session) | ssh_get_status(session)) & SSH_WRITE_PENDING;
    channel_loop_watch(loop, ssh_get_fd(session), has_output ? POLLIN | POLLOUT : POLLIN);
}

void channel_loop_run(ssh_session session, ChannelLoopStep *step, void *context) {
    struct ssh_counter_struct counter = {0};
    ssh_event event = ssh_event_new();
    ssh_set_counters(session, NULL, &counter);
    ssh_set_blocking(session, 0);
    ssh_event_add_session(event, session);
    ChannelLoop loop = {.last_heard = clock_now_ms()};
    uint64_t packets_seen = 0;
    for (;;) {
        ssh_event_dopoll(event, 0);
        if (counter.in_packets != packets_seen)
            loop.last_heard = clock_now_ms();
        packets_seen = counter.in_packets;
        loop.watch_count = 0;
        loop.deadline = NO_DEADLINE;
        loop.is_connected = is_connected(session);
        if (!step(&loop, context))
            break;
        if (loop.is_connected)
            watch_connection(&loop, session);
        // Any call into libssh may take in packets, also for a channel that the step has already looked at.
        bool has_new_packets = counter.in_packets != packets_seen;
        bool has_just_closed = loop.is_connected && !ssh_is_connected(session);
        if (has_new_packets || has_just_closed)
            loop.deadline = 0;
        platform_poll(loop.watches, loop.watch_count, clock_until(loop.deadline));
    }
    ssh_set_counters(session, NULL, NULL);
    ssh_event_remove_session(event, session);
    ssh_event_free(event);
    free(loop.watches);
}

static void take_whole_frames(ChannelIo *io) {
    for (;;) {
        AUTO_MESSAGE Message frame = {0};
        bool is_whole = wire_take_frame(&io->partial_frame, WIRE_MAX_BYTES, &frame);
        if (frame.malformed)
            io->ended = true;
        if (!is_whole || frame.malformed)
            return;
        wire_append_frame(&io->pending, &frame);
    }
}

static void read_descriptor(ChannelIo *io) {
    Buffer *into = io->whole_frames ? &io->partial_frame : &io->pending;
    ssize_t count = read(io->fd, buffer_reserve(into, READ_BYTES), READ_BYTES);
    if (count >= 0)
        io->ended = count == 0;
    else if (errno == EAGAIN)
        io->ended = io->writer_has_gone;
    else
        io->ended = errno != EINTR;
    buffer_commit(into, count > 0 ? (size_t)count : 0);
    if (io->whole_frames)
        take_whole_frames(io);
}

// No more than the channel's window: libssh would wait for a wider one, or buffer all that it is given.
static int write_channel(const ChannelIo *io) {
    size_t window = ssh_channel_window_size(io->channel);
    uint32_t size = (uint32_t)(io->pending.length < window ? io->pending.length : window);
    if (size == 0)
        return 0;
    if (io->is_errors)
        return ssh_channel_write_stderr(io->channel, io->pending.data, size);
    return ssh_channel_write(io->channel, io->pending.data, size);
}

void channel_io_send(ChannelIo *io, ChannelLoop *loop) {
    if (!io->ended && io->pending.length == 0)
        read_descriptor(io);
    if (io->ended)
        return;
    int count = write_channel(io);
    io->ended = count == SSH_ERROR;
    if (count > 0)
        buffer_consume(&io->pending, (size_t)count);
    bool is_drained = io->pending.length == 0;
    if (io->ended || (is_drained && io->writer_has_gone))
        loop->deadline = 0;
    else if (is_drained)
        channel_loop_watch(loop, io->fd, POLLIN);
}

// Reads all that libssh holds for the channel. False at the channel's end, or on an error.
static bool read_channel(ChannelIo *io) {
    int ready = ssh_channel_poll(io->channel, io->is_errors);
    if (ready <= 0)
        return ready == 0;
    char *room = buffer_reserve(&io->pending, (size_t)ready);
    int count = ssh_channel_read_nonblocking(io->channel, room, (uint32_t)ready, io->is_errors);
    buffer_commit(&io->pending, count > 0 ? (size_t)count : 0);
    return count >= 0;
}

void channel_io_receive(ChannelIo *io, ChannelLoop *loop) {
    if (io->ended)
        return;
    // Each read widens the window, whatever libssh still holds. So read only once the last bytes are delivered.
    if (io->pending.length == 0) {
        bool may_have_more = read_channel(io);
        if (io->pending.length == 0) {
            io->ended = !may_have_more || !loop->is_connected || ssh_channel_is_closed(io->channel);
            return;
        }
    }
    io->has_data = true;
    ssize_t count = write(io->fd, io->pending.data, io->pending.length);
    io->ended = count < 0 && errno != EAGAIN && errno != EINTR;
    if (count > 0)
        buffer_consume(&io->pending, (size_t)count);
    if (io->pending.length > 0 && !io->ended)
        channel_loop_watch(loop, io->fd, POLLOUT);
    else
        loop->deadline = 0;
}

void channel_io_free(ChannelIo *io) {
    buffer_free(&io->pending);
    buffer_free(&io->partial_frame);
}
