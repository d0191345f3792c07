#include "cli/remote/mux.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/proto/wire_stream.h"

// All that is on its way to a screen must be drawn before Ctrl-C shows any effect.
enum { PIPE_WINDOW = 1 << 20, TERMINAL_WINDOW = 1 << 17 };

typedef struct {
    int fd;
    bool sends, takes;
    bool is_ending; // no more will come
    size_t window, credit, owed;
    Buffer pending;
} Lane;

static Lane lanes[STREAM_COUNT];
static Connection *shared;
static const MuxEnd *ours;
static bool is_last_look;

static void settle(void *context);

void mux_send(const Message *message) {
    wire_append_frame(&shared->output, message);
    loop_watch(shared->to, POLLOUT, settle, NULL);
}

static Message about(const Lane *lane, unsigned type) {
    Message message = {.type = type};
    wire_put_number(&message, (uint64_t)(lane - lanes));
    return message;
}

static void close_lane(Lane *lane) {
    if (lane->fd >= 0) {
        loop_unwatch(lane->fd, POLLIN);
        loop_unwatch(lane->fd, POLLOUT);
    }
    descriptor_close(&lane->fd);
    buffer_free(&lane->pending);
    lane->sends = lane->takes = false;
}

static void close_and_say(Lane *lane, unsigned type) {
    AUTO_MESSAGE Message message = about(lane, type);
    mux_send(&message);
    close_lane(lane);
}

static void send_some(Lane *lane) {
    char bytes[REMOTE_CHUNK];
    ssize_t count = read(lane->fd, bytes, lane->credit < sizeof bytes ? lane->credit : sizeof bytes);
    if (count < 0 && (errno == EINTR || (errno == EAGAIN && !is_last_look)))
        return;
    if (count <= 0) {
        close_and_say(lane, REMOTE_END);
        return;
    }
    if (lane == &lanes[STREAM_TERMINAL] && ours->before_screen)
        ours->before_screen();
    AUTO_MESSAGE Message data = about(lane, REMOTE_DATA);
    wire_put_bytes(&data, bytes, (size_t)count);
    mux_send(&data);
    lane->credit -= (size_t)count;
}

static void deliver_some(Lane *lane) {
    ssize_t count = write(lane->fd, lane->pending.data, lane->pending.length);
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        close_and_say(lane, REMOTE_SHUT);
    if (count <= 0)
        return;
    buffer_consume(&lane->pending, (size_t)count);
    if ((lane->owed += (size_t)count) < lane->window / 4)
        return;
    AUTO_MESSAGE Message credit = about(lane, REMOTE_CREDIT);
    wire_put_number(&credit, lane->owed);
    mux_send(&credit);
    lane->owed = 0;
}

static void on_readable(void *lane) {
    send_some(lane);
    settle(NULL);
}

static void on_link(void *context);

static void watch_if(bool wanted, int fd, short event, LoopHandler *handler, void *context) {
    if (wanted)
        loop_watch(fd, event, handler, context);
    else if (fd >= 0)
        loop_unwatch(fd, event);
}

static void settle(void *context) {
    for (Lane *lane = lanes; lane < lanes + STREAM_COUNT; lane++) {
        while (is_last_look && lane->sends && lane->credit)
            send_some(lane);
        if (lane->pending.length)
            deliver_some(lane);
        if (lane->is_ending && !lane->pending.length)
            close_lane(lane);
        watch_if(lane->sends && lane->credit, lane->fd, POLLIN, on_readable, lane);
        watch_if(lane->pending.length, lane->fd, POLLOUT, settle, NULL);
    }
    ours->review();
    connection_write(shared);
    watch_if(shared->output.length, shared->to, POLLOUT, settle, NULL);
    if (shared->patience_ms)
        loop_after(clock_until(connection_deadline(shared)), on_link, NULL);
    if (shared->is_lost)
        loop_stop();
}

// A lane that we have closed may still hear from the other end for a while.
static void hear_of_lane(Message *message) {
    Lane *lane = &lanes[wire_get_number(message, STREAM_COUNT - 1)];
    size_t size = 0;
    if (message->type == REMOTE_DATA) {
        const void *bytes = wire_get_bytes(message, &size);
        message->malformed |= lane->takes && lane->pending.length + lane->owed + size > lane->window;
        if (lane->takes && !message->malformed)
            buffer_append(&lane->pending, bytes, size);
    } else if (message->type == REMOTE_CREDIT) {
        lane->credit += wire_get_number(message, lane->window - lane->credit);
    } else if (message->type == REMOTE_END) {
        // The near terminal is not hung up by the far one's end.
        lane->is_ending = ours->is_far || lane != &lanes[STREAM_TERMINAL];
    } else if (!message->malformed) {
        close_lane(lane);
    }
}

static void on_link(void *context) {
    connection_read(shared);
    AUTO_MESSAGE Message message = {0};
    while (connection_take(shared, &message)) {
        if (message.type >= REMOTE_DATA && message.type <= REMOTE_SHUT)
            hear_of_lane(&message);
        else
            ours->hear(&message);
        shared->is_garbled |= message.malformed;
        shared->is_lost |= shared->is_garbled;
    }
    settle(NULL);
}

void mux_begin(Connection *link, Streams *streams, const MuxEnd *end) {
    shared = link;
    ours = end;
    is_last_look = false;
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        int fd = descriptor_take(&streams->fds[stream]);
        bool is_both = stream == STREAM_TERMINAL, sends = (stream == STREAM_INPUT) != end->is_far;
        size_t window = is_both ? TERMINAL_WINDOW : PIPE_WINDOW;
        bool is_open = fd >= 0 && descriptor_set_nonblocking(fd);
        lanes[stream] =
            (Lane){fd, is_open && (is_both || sends), is_open && (is_both || !sends), false, window, window};
    }
    loop_watch(link->from, POLLIN, on_link, NULL);
    // Some messages may have come with the last reply.
    loop_after(0, on_link, NULL);
}

void mux_take_last_look(void) {
    is_last_look = true;
    settle(NULL);
}

bool mux_have_sent_all(void) {
    bool sends = false;
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        sends |= lanes[stream].sends;
    return !sends;
}

bool mux_have_delivered_all(void) {
    size_t pending = 0;
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        pending += lanes[stream].pending.length;
    return pending == 0;
}

void mux_end(void) {
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        close_lane(&lanes[stream]);
}
