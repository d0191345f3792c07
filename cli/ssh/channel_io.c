#include "cli/ssh/channel_io.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/platform.h"
#include "lib/proto/wire_stream.h"

enum { CHUNK = 1 << 16 };

void turn_watch(Turn *turn, int fd, short event) {
    turn->watches = memory_resize(turn->watches, turn->count + 1, sizeof *turn->watches);
    turn->watches[turn->count++] = (struct pollfd){.fd = fd, .events = event};
}

void flows_run(ssh_session session, FlowStep *step, void *context) {
    struct ssh_counter_struct counter = {0};
    ssh_event event = ssh_event_new();
    ssh_set_counters(session, NULL, &counter);
    ssh_set_blocking(session, 0);
    ssh_event_add_session(event, session);
    Turn turn = {.heard = clock_now_ms()};
    for (uint64_t packets = 0;;) {
        ssh_event_dopoll(event, 0);
        turn.heard = counter.in_packets == packets ? turn.heard : clock_now_ms();
        packets = counter.in_packets;
        turn.count = 0;
        turn.deadline = NO_DEADLINE;
        turn.is_open = ssh_is_connected(session) && !(ssh_get_status(session) & (SSH_CLOSED | SSH_CLOSED_ERROR));
        if (!step(&turn, context))
            break;
        if (turn.is_open)
            turn_watch(&turn, ssh_get_fd(session),
                       ssh_get_poll_flags(session) & SSH_WRITE_PENDING || ssh_get_status(session) & SSH_WRITE_PENDING
                           ? POLLIN | POLLOUT
                           : POLLIN);
        // Any call into libssh may take in packets, also for a channel that the step has already looked at.
        bool has_news = counter.in_packets != packets || (turn.is_open && !ssh_is_connected(session));
        platform_poll(turn.watches, turn.count, has_news ? 0 : clock_until(turn.deadline));
    }
    ssh_set_counters(session, NULL, NULL);
    ssh_event_remove_session(event, session);
    ssh_event_free(event);
    free(turn.watches);
}

static void take_whole_frames(Flow *flow) {
    for (bool more = true; more;) {
        AUTO_MESSAGE Message frame = {0};
        more = wire_take_frame(&flow->partial, WIRE_MAX_BYTES, &frame) && !frame.malformed;
        flow->ended |= frame.malformed;
        if (more)
            wire_append_frame(&flow->pending, &frame);
    }
}

static void fill(Flow *flow) {
    Buffer *into = flow->whole_frames ? &flow->partial : &flow->pending;
    ssize_t count = read(flow->fd, buffer_reserve(into, CHUNK), CHUNK);
    flow->ended = count == 0 || (count < 0 && errno != EINTR && (errno != EAGAIN || flow->is_last_look));
    buffer_commit(into, count > 0 ? (size_t)count : 0);
    if (flow->whole_frames)
        take_whole_frames(flow);
}

void flow_outward(Flow *flow, Turn *turn) {
    if (!flow->ended && !flow->pending.length)
        fill(flow);
    if (flow->ended)
        return;
    // libssh would wait for a wider window, or keep all that it is given.
    size_t window = ssh_channel_window_size(flow->channel);
    uint32_t size = (uint32_t)(flow->pending.length < window ? flow->pending.length : window);
    int count = !size             ? 0
                : flow->is_errors ? ssh_channel_write_stderr(flow->channel, flow->pending.data, size)
                                  : ssh_channel_write(flow->channel, flow->pending.data, size);
    flow->ended = count == SSH_ERROR;
    buffer_consume(&flow->pending, count > 0 ? (size_t)count : 0);
    if (flow->ended || (flow->is_last_look && !flow->pending.length))
        turn->deadline = 0;
    else if (!flow->pending.length)
        turn_watch(turn, flow->fd, POLLIN);
}

void flow_inward(Flow *flow, Turn *turn) {
    if (flow->ended)
        return;
    // Each read widens the window, whatever libssh still holds. So take all of it, and only when the last is gone.
    int ready = flow->pending.length ? 0 : ssh_channel_poll(flow->channel, flow->is_errors);
    if (ready > 0) {
        char *room = buffer_reserve(&flow->pending, (size_t)ready);
        ready = ssh_channel_read_nonblocking(flow->channel, room, (uint32_t)ready, flow->is_errors);
        buffer_commit(&flow->pending, ready > 0 ? (size_t)ready : 0);
    }
    if (!flow->pending.length) {
        flow->ended = ready < 0 || !turn->is_open || ssh_channel_is_closed(flow->channel);
        return;
    }
    flow->has_data = true;
    ssize_t count = write(flow->fd, flow->pending.data, flow->pending.length);
    flow->ended = count < 0 && errno != EAGAIN && errno != EINTR;
    buffer_consume(&flow->pending, count > 0 ? (size_t)count : 0);
    if (flow->pending.length && !flow->ended)
        turn_watch(turn, flow->fd, POLLOUT);
    else
        turn->deadline = 0;
}

void flow_free(Flow *flow) {
    buffer_free(&flow->pending);
    buffer_free(&flow->partial);
}
