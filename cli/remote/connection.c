#include "cli/remote/connection.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/platform.h"
#include "lib/base/units.h"
#include "lib/proto/wire_stream.h"

int64_t connection_deadline(const Connection *link) {
    return link->patience_ms ? link->heard + link->patience_ms : NO_DEADLINE;
}

static bool is_full(const Connection *link) {
    return link->input.length > 2 * WIRE_MAX_BYTES;
}

void connection_read(Connection *link) {
    ssize_t count = read(link->from, buffer_reserve(&link->input, 2 * REMOTE_CHUNK), 2 * REMOTE_CHUNK);
    bool is_empty = count < 0 && (errno == EAGAIN || errno == EINTR);
    buffer_commit(&link->input, count > 0 ? (size_t)count : 0);
    link->heard = count > 0 ? clock_now_ms() : link->heard;
    link->is_lost |= is_empty ? clock_now_ms() >= connection_deadline(link) : count <= 0;
    link->is_garbled |= is_full(link);
    link->is_lost |= link->is_garbled;
}

void connection_write(Connection *link) {
    ssize_t count = link->output.length ? write(link->to, link->output.data, link->output.length) : 0;
    // The other side may have said why it went, so it is for reading to find the link lost.
    buffer_consume(&link->output, count >= 0                          ? (size_t)count
                                  : errno == EAGAIN || errno == EINTR ? 0
                                                                      : link->output.length);
}

bool connection_take(Connection *link, Message *message) {
    do {
        wire_free(message);
        if (link->is_garbled || !wire_take_frame(&link->input, WIRE_MAX_BYTES, message))
            return false;
        link->is_garbled = message->malformed;
        link->is_lost |= link->is_garbled;
    } while (message->type == REMOTE_HEARTBEAT || link->is_garbled);
    return true;
}

static bool refuse_lost(Error *error) {
    error_set(error, "the link was lost");
    error->code = EPIPE;
    return false;
}

bool connection_wait(Connection *link, Error *error) {
    if (link->is_lost)
        return refuse_lost(error);
    struct pollfd watches[] = {{link->from, POLLIN}, {link->to, POLLOUT}};
    platform_poll(watches, link->output.length ? 2 : 1, clock_until(connection_deadline(link)));
    connection_write(link);
    connection_read(link);
    return true;
}

static bool link_flush(Connection *link, Error *error) {
    connection_write(link);
    while (link->output.length)
        if (!connection_wait(link, error))
            return false;
    return true;
}

bool connection_send(Connection *link, const Message *message, Error *error) {
    if (message->body.length > WIRE_MAX_BYTES)
        return error_set(error, "a message is over the limit of %d bytes", WIRE_MAX_BYTES);
    wire_append_frame(&link->output, message);
    return link_flush(link, error);
}

bool connection_receive(Connection *link, Message *message, Error *error) {
    while (!connection_take(link, message))
        if (!connection_wait(link, error))
            return false;
    return true;
}

bool connection_await(Connection *link, Message *reply, Error *error) {
    if (!connection_receive(link, reply, error))
        return false;
    if (reply->type == WIRE_FAILED)
        return error_set(error, "%s", wire_get_text(reply));
    return reply->type == WIRE_OK || error_set(error, "unexpected reply of type %u", reply->type);
}

bool connection_call(Connection *link, const Message *request, Message *reply, Error *error) {
    AUTO_MESSAGE Message unread = {0};
    return connection_send(link, request, error) && connection_await(link, reply ? reply : &unread, error);
}

bool connection_reply(Connection *link, Message *reply, const Error *failure) {
    if (failure) {
        wire_free(reply);
        wire_put_text(reply, failure->message);
    }
    reply->type = failure ? WIRE_FAILED : WIRE_OK;
    return connection_send(link, reply, &(Error){0});
}

bool connection_send_file(Connection *link, int fd, Error *error) {
    char bytes[REMOTE_CHUNK];
    for (off_t done = 0;;) {
        ssize_t count = pread(fd, bytes, sizeof bytes, done);
        if (count < 0)
            return error_errno(error, "cannot read what was to be sent");
        AUTO_MESSAGE Message part = {.type = REMOTE_CHANGESET};
        wire_put_bytes(&part, bytes, (size_t)count);
        if (!connection_send(link, &part, error))
            return false;
        if (count == 0)
            return true;
        done += count;
    }
}

bool connection_receive_file(Connection *link, int fd, uint64_t limit, Error *error) {
    AUTO_MESSAGE Message part = {0};
    for (uint64_t total = 0; connection_receive(link, &part, error);) {
        size_t size = 0;
        const void *bytes = wire_get_bytes(&part, &size);
        part.malformed |= part.type != REMOTE_CHANGESET;
        if (!wire_finish(&part, error))
            return false;
        if (size == 0)
            return true;
        if ((total += size) > limit) {
            AUTO_FREE char *most = units_format_size(limit);
            return error_set(error, "the files are over the limit of %s", most);
        }
        if (!descriptor_write_all(fd, bytes, size))
            return error_errno(error, "cannot keep the files that came");
    }
    return false;
}

void connection_free(Connection *link) {
    buffer_free(&link->input);
    buffer_free(&link->output);
}
