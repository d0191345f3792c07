#include "cli/remote/connection.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/platform.h"
#include "lib/base/units.h"
#include "lib/proto/wire_stream.h"

enum {
    READ_BYTES = 2 * REMOTE_CHUNK,
    // No peer that keeps to the protocol gets this far ahead of us.
    INPUT_MAX_BYTES = 2 * WIRE_MAX_BYTES,
};

int64_t connection_deadline(const Connection *connection) {
    return connection->timeout_ms ? connection->last_heard + connection->timeout_ms : NO_DEADLINE;
}

void connection_set_garbled(Connection *connection) {
    connection->is_garbled = true;
    connection->is_lost = true;
}

bool connection_error_lost(Error *error) {
    error_set(error, "the link was lost");
    error->code = EPIPE;
    return false;
}

void connection_read(Connection *connection) {
    ssize_t count = read(connection->from, buffer_reserve(&connection->input, READ_BYTES), READ_BYTES);
    bool would_block = count < 0 && (errno == EAGAIN || errno == EINTR);
    buffer_commit(&connection->input, count > 0 ? (size_t)count : 0);
    if (count > 0)
        connection->last_heard = clock_now_ms();
    else if (!would_block || clock_now_ms() >= connection_deadline(connection))
        connection->is_lost = true;
    if (connection->input.length > INPUT_MAX_BYTES)
        connection_set_garbled(connection);
}

void connection_write(Connection *connection) {
    Buffer *output = &connection->output;
    if (output->length == 0)
        return;
    ssize_t count = write(connection->to, output->data, output->length);
    if (count >= 0) {
        buffer_consume(output, (size_t)count);
    } else if (errno != EAGAIN && errno != EINTR) {
        // The other end has gone, but it may have said why. So the connection is not lost until that has been read.
        buffer_consume(output, output->length);
    }
}

bool connection_take(Connection *connection, Message *message) {
    for (;;) {
        wire_free(message);
        if (connection->is_garbled)
            return false;
        if (!wire_take_frame(&connection->input, WIRE_MAX_BYTES, message))
            return false;
        if (message->malformed)
            connection_set_garbled(connection);
        else if (message->type != REMOTE_HEARTBEAT)
            return true;
    }
}

bool connection_wait(Connection *connection, Error *error) {
    if (connection->is_lost)
        return connection_error_lost(error);
    struct pollfd watches[] = {{.fd = connection->from, .events = POLLIN}, {.fd = connection->to, .events = POLLOUT}};
    bool has_output = connection->output.length > 0;
    platform_poll(watches, has_output ? 2 : 1, clock_until(connection_deadline(connection)));
    connection_write(connection);
    connection_read(connection);
    return true;
}

bool connection_send(Connection *connection, const Message *message, Error *error) {
    if (message->body.length > WIRE_MAX_BYTES)
        return error_set(error, "a message is over the limit of %d bytes", WIRE_MAX_BYTES);
    wire_append_frame(&connection->output, message);
    connection_write(connection);
    while (connection->output.length > 0)
        if (!connection_wait(connection, error))
            return false;
    return true;
}

bool connection_receive(Connection *connection, Message *message, Error *error) {
    while (!connection_take(connection, message))
        if (!connection_wait(connection, error))
            return false;
    return true;
}

bool connection_await(Connection *connection, Message *reply, Error *error) {
    if (!connection_receive(connection, reply, error))
        return false;
    if (reply->type == WIRE_FAILED)
        return error_set(error, "%s", wire_get_text(reply));
    if (reply->type != WIRE_OK)
        return error_set(error, "unexpected reply of type %u", reply->type);
    return true;
}

bool connection_call(Connection *connection, const Message *request, Message *reply, Error *error) {
    if (!connection_send(connection, request, error))
        return false;
    AUTO_MESSAGE Message unread = {0};
    return connection_await(connection, reply ? reply : &unread, error);
}

bool connection_reply(Connection *connection, Message *reply, const Error *failure) {
    // A failure has no code here, since errno's values differ between Linux and macOS.
    if (failure) {
        wire_free(reply);
        wire_put_text(reply, failure->message);
    }
    reply->type = failure ? WIRE_FAILED : WIRE_OK;
    return connection_send(connection, reply, &(Error){0});
}

bool connection_send_file(Connection *connection, int fd, Error *error) {
    off_t offset = 0;
    for (;;) {
        char bytes[REMOTE_CHUNK];
        ssize_t count = pread(fd, bytes, sizeof bytes, offset);
        if (count < 0)
            return error_errno(error, "cannot read what was to be sent");
        AUTO_MESSAGE Message part = {.type = REMOTE_CHANGESET};
        wire_put_bytes(&part, bytes, (size_t)count);
        if (!connection_send(connection, &part, error))
            return false;
        // The empty part that was just sent marks the end.
        if (count == 0)
            return true;
        offset += count;
    }
}

bool connection_receive_file(Connection *connection, int fd, uint64_t limit, Error *error) {
    AUTO_MESSAGE Message part = {0};
    uint64_t total = 0;
    for (;;) {
        if (!connection_receive(connection, &part, error))
            return false;
        if (part.type != REMOTE_CHANGESET)
            part.malformed = true;
        size_t size = 0;
        const void *bytes = wire_get_bytes(&part, &size);
        if (!wire_finish(&part, error))
            return false;
        if (size == 0)
            return true;
        total += size;
        if (total > limit) {
            AUTO_FREE char *limit_text = units_format_size(limit);
            return error_set(error, "the files are over the limit of %s", limit_text);
        }
        if (!descriptor_write_all(fd, bytes, size))
            return error_errno(error, "cannot keep the files that came");
    }
}

void connection_free(Connection *connection) {
    buffer_free(&connection->input);
    buffer_free(&connection->output);
}
