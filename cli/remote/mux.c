#include "cli/remote/mux.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/proto/wire_stream.h"

// How much of a stream may be on its way at once. A terminal's is small, since all of it must be drawn before Ctrl-C
// shows any effect. Both ends assume these sizes, so they are part of the protocol.
enum { PIPE_WINDOW = 1 << 20, TERMINAL_WINDOW = 1 << 17 };

typedef struct {
    int fd;
    size_t window;

    bool is_sending; // what is read from `fd` goes to the other end
    size_t credit;   // how many more bytes may be sent

    bool is_receiving;  // what the other end sends is written to `fd`
    Buffer pending;     // received, and not yet written
    size_t credit_owed; // written, and not yet credited to the other end
    bool is_ending;     // no more will come, so it closes once `pending` is written
} MuxStream;

static struct {
    Connection *connection;
    const MuxRole *role;
    MuxStream streams[STREAM_COUNT];
    bool is_draining;
} mux;

static void advance(void *context);
static void on_connection(void *context);

void mux_send(const Message *message) {
    wire_append_frame(&mux.connection->output, message);
    loop_watch(mux.connection->to, POLLOUT, advance, NULL);
}

static bool is_terminal(const MuxStream *stream) {
    return stream == &mux.streams[STREAM_TERMINAL];
}

static Message message_about(const MuxStream *stream, unsigned type) {
    Message message = {.type = type};
    wire_put_number(&message, (uint64_t)(stream - mux.streams));
    return message;
}

static void close_stream(MuxStream *stream) {
    if (stream->fd >= 0) {
        loop_unwatch(stream->fd, POLLIN);
        loop_unwatch(stream->fd, POLLOUT);
    }
    descriptor_close(&stream->fd);
    buffer_free(&stream->pending);
    stream->is_sending = false;
    stream->is_receiving = false;
}

// `type` is REMOTE_END or REMOTE_SHUT.
static void close_and_tell(MuxStream *stream, unsigned type) {
    AUTO_MESSAGE Message message = message_about(stream, type);
    mux_send(&message);
    close_stream(stream);
}

static bool can_send(const MuxStream *stream) {
    return stream->is_sending && stream->credit > 0;
}

static void send_some(MuxStream *stream) {
    char bytes[REMOTE_CHUNK];
    ssize_t count = read(stream->fd, bytes, stream->credit < sizeof bytes ? stream->credit : sizeof bytes);
    if (count < 0 && errno == EINTR)
        return;
    if (count < 0 && errno == EAGAIN && !mux.is_draining)
        return;
    if (count <= 0) {
        close_and_tell(stream, REMOTE_END);
        return;
    }
    if (is_terminal(stream) && mux.role->before_terminal_data)
        mux.role->before_terminal_data();
    AUTO_MESSAGE Message data = message_about(stream, REMOTE_DATA);
    wire_put_bytes(&data, bytes, (size_t)count);
    mux_send(&data);
    stream->credit -= (size_t)count;
}

static void deliver_some(MuxStream *stream) {
    ssize_t count = write(stream->fd, stream->pending.data, stream->pending.length);
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        close_and_tell(stream, REMOTE_SHUT);
    if (count <= 0)
        return;
    buffer_consume(&stream->pending, (size_t)count);
    // Credit is given a quarter of the window at a time, and not for every write.
    stream->credit_owed += (size_t)count;
    if (stream->credit_owed < stream->window / 4)
        return;
    AUTO_MESSAGE Message credit = message_about(stream, REMOTE_CREDIT);
    wire_put_number(&credit, stream->credit_owed);
    mux_send(&credit);
    stream->credit_owed = 0;
}

static void on_readable(void *stream) {
    send_some(stream);
    advance(NULL);
}

static void watch_if(bool wanted, int fd, short event, LoopHandler *handler, void *context) {
    if (wanted)
        loop_watch(fd, event, handler, context);
    else if (fd >= 0)
        loop_unwatch(fd, event);
}

static void advance_stream(MuxStream *stream) {
    while (mux.is_draining && can_send(stream))
        send_some(stream);
    if (stream->pending.length > 0)
        deliver_some(stream);
    if (stream->is_ending && stream->pending.length == 0)
        close_stream(stream);
    watch_if(can_send(stream), stream->fd, POLLIN, on_readable, stream);
    watch_if(stream->pending.length > 0, stream->fd, POLLOUT, advance, NULL);
}

// Every event ends here. It writes all that can be written now, and sets the watches and the timer for what is left.
static void advance(void *context) {
    for (int i = 0; i < STREAM_COUNT; i++)
        advance_stream(&mux.streams[i]);
    mux.role->after_event();
    Connection *connection = mux.connection;
    connection_write(connection);
    watch_if(connection->output.length > 0, connection->to, POLLOUT, advance, NULL);
    if (connection->timeout_ms)
        loop_after(clock_until(connection_deadline(connection)), on_connection, NULL);
    if (connection->is_lost)
        loop_stop();
}

static void receive_data(MuxStream *stream, Message *message) {
    size_t size = 0;
    const void *bytes = wire_get_bytes(message, &size);
    // A stream that we have closed still gets what was on its way, which is dropped.
    if (!stream->is_receiving)
        return;
    bool exceeds_credit = stream->pending.length + stream->credit_owed + size > stream->window;
    if (exceeds_credit)
        message->malformed = true;
    if (!message->malformed)
        buffer_append(&stream->pending, bytes, size);
}

static void on_stream_message(Message *message) {
    MuxStream *stream = &mux.streams[wire_get_number(message, STREAM_COUNT - 1)];
    switch (message->type) {
    case REMOTE_DATA:
        receive_data(stream, message);
        break;
    case REMOTE_CREDIT:
        stream->credit += wire_get_number(message, stream->window - stream->credit);
        break;
    case REMOTE_END:
        // The end of the server's terminal does not hang up the client's.
        stream->is_ending = mux.role->is_server || !is_terminal(stream);
        break;
    default: // REMOTE_SHUT
        if (!message->malformed)
            close_stream(stream);
    }
}

// Runs when there is something to read, and when the connection's timeout may have passed.
static void on_connection(void *context) {
    connection_read(mux.connection);
    AUTO_MESSAGE Message message = {0};
    while (connection_take(mux.connection, &message)) {
        if (message.type >= REMOTE_DATA && message.type <= REMOTE_SHUT)
            on_stream_message(&message);
        else
            mux.role->on_message(&message);
        if (message.malformed)
            connection_set_garbled(mux.connection);
    }
    advance(NULL);
}

// `fd` is -1 for a stream that the command does not have.
static void open_stream(int number, int fd) {
    MuxStream *stream = &mux.streams[number];
    size_t window = is_terminal(stream) ? TERMINAL_WINDOW : PIPE_WINDOW;
    *stream = (MuxStream){.fd = fd, .window = window, .credit = window};
    if (fd < 0)
        return;
    if (!descriptor_set_nonblocking(fd))
        return;
    // The client sends the input, and the server sends the output and the errors. The terminal goes both ways.
    bool is_ours_to_send = mux.role->is_server ? number != STREAM_INPUT : number == STREAM_INPUT;
    stream->is_sending = is_terminal(stream) || is_ours_to_send;
    stream->is_receiving = is_terminal(stream) || !is_ours_to_send;
}

void mux_begin(Connection *connection, Streams *streams, const MuxRole *role) {
    mux.connection = connection;
    mux.role = role;
    mux.is_draining = false;
    for (int i = 0; i < STREAM_COUNT; i++)
        open_stream(i, descriptor_take(&streams->fds[i]));
    loop_watch(connection->from, POLLIN, on_connection, NULL);
    // Some messages may have been read already, together with the last reply.
    loop_after(0, on_connection, NULL);
}

void mux_drain(void) {
    mux.is_draining = true;
    advance(NULL);
}

bool mux_has_sent_all(void) {
    for (int i = 0; i < STREAM_COUNT; i++)
        if (mux.streams[i].is_sending)
            return false;
    return true;
}

bool mux_has_delivered_all(void) {
    for (int i = 0; i < STREAM_COUNT; i++)
        if (mux.streams[i].pending.length > 0)
            return false;
    return true;
}

void mux_end(void) {
    for (int i = 0; i < STREAM_COUNT; i++)
        close_stream(&mux.streams[i]);
}
