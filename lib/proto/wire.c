#include "lib/proto/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/platform.h"

enum { NUMBER_SIZE = 8 };

// Room for more than any kernel passes at once, so that none is dropped unseen.
typedef union {
    struct cmsghdr header;
    char space[sizeof(struct cmsghdr) + 520 * sizeof(int)];
} Rights;

static void encode(unsigned char bytes[NUMBER_SIZE], uint64_t number) {
    for (int i = NUMBER_SIZE - 1; i >= 0; i--, number >>= 8)
        bytes[i] = (unsigned char)number;
}

static uint64_t decode(const unsigned char bytes[NUMBER_SIZE]) {
    uint64_t number = 0;
    for (int i = 0; i < NUMBER_SIZE; i++)
        number = number << 8 | bytes[i];
    return number;
}

void wire_put_number(Message *message, uint64_t number) {
    encode((unsigned char *)buffer_reserve(&message->body, NUMBER_SIZE), number);
    buffer_commit(&message->body, NUMBER_SIZE);
}

void wire_put_bytes(Message *message, const void *bytes, size_t size) {
    wire_put_number(message, size);
    buffer_append(&message->body, bytes, size);
}

void wire_put_text(Message *message, const char *text) {
    wire_put_bytes(message, text, strlen(text) + 1);
}

static void adopt_descriptor(Message *message, int fd) {
    if (fd >= 0 && message->fd_count < WIRE_MAX_DESCRIPTORS)
        message->fds[message->fd_count++] = descriptor_take(&fd);
    else
        message->malformed = true;
    descriptor_close(&fd);
}

void wire_put_descriptor(Message *message, int fd) {
    adopt_descriptor(message, fcntl(fd, F_DUPFD_CLOEXEC, 3));
}

static const void *consume(Message *message, uint64_t size) {
    message->malformed |= size > message->body.length - message->position;
    if (message->malformed)
        return NULL;
    message->position += size;
    return buffer_text(&message->body) + message->position - size;
}

uint64_t wire_get_number(Message *message, uint64_t maximum) {
    const unsigned char *bytes = consume(message, NUMBER_SIZE);
    message->malformed |= bytes && decode(bytes) > maximum;
    return bytes && !message->malformed ? decode(bytes) : 0;
}

const void *wire_get_bytes(Message *message, size_t *size) {
    uint64_t length = wire_get_number(message, SIZE_MAX);
    const void *bytes = consume(message, length);
    *size = bytes ? length : 0;
    return bytes ? bytes : "";
}

const char *wire_get_text(Message *message) {
    size_t size = 0;
    const char *text = wire_get_bytes(message, &size);
    message->malformed |= strnlen(text, size) + 1 != size;
    return message->malformed ? "" : text;
}

void wire_copy_text(Message *message, char *text, size_t capacity) {
    const char *source = wire_get_text(message);
    message->malformed |= strlen(source) >= capacity;
    source = message->malformed ? "" : source;
    memcpy(text, source, strlen(source) + 1);
}

int wire_get_descriptor(Message *message) {
    message->malformed |= message->fd_position == message->fd_count;
    return message->malformed ? -1 : message->fds[message->fd_position++];
}

int wire_take_descriptor(Message *message) {
    return wire_get_descriptor(message) < 0 ? -1 : descriptor_take(&message->fds[message->fd_position - 1]);
}

bool wire_has_more(const Message *message) {
    return !message->malformed && message->position < message->body.length;
}

bool wire_finish(const Message *message, Error *error) {
    return (!message->malformed && !wire_has_more(message) && message->fd_position == message->fd_count) ||
           error_set(error, "malformed message of type %u", message->type);
}

void wire_free(Message *message) {
    buffer_free(&message->body);
    for (size_t i = 0; i < message->fd_count; i++)
        descriptor_close(&message->fds[i]);
    *message = (Message){0};
}

static bool may_retry(int socket, short events, int64_t deadline) {
    return errno == EINTR || (errno == EAGAIN && descriptor_wait(socket, events, deadline));
}

bool wire_send(int socket, const Message *message, Error *error) {
    if (message->malformed || message->body.length > WIRE_MAX_BYTES)
        return error_set(error, "a message is over the limit of %d bytes or %d open files", WIRE_MAX_BYTES,
                         WIRE_MAX_DESCRIPTORS);
    AUTO_BUFFER Buffer frame = {0};
    encode((unsigned char *)buffer_reserve(&frame, NUMBER_SIZE + message->body.length),
           (uint64_t)message->body.length << 32 | message->type << 16 | message->fd_count << 8 | WIRE_VERSION);
    buffer_commit(&frame, NUMBER_SIZE);
    buffer_append(&frame, message->body.data, message->body.length);
    size_t fd_bytes = message->fd_count * sizeof(int);
    Rights rights = {.header = {.cmsg_len = CMSG_LEN(fd_bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&rights.header), message->fds, fd_bytes);
    int64_t deadline = clock_now_ms() + WIRE_STALL_MS;
    for (size_t done = 0; done < frame.length;) {
        bool with_rights = fd_bytes && done == 0;
        struct msghdr header = {.msg_iov = &(struct iovec){frame.data + done, frame.length - done},
                                .msg_iovlen = 1,
                                .msg_control = with_rights ? &rights : NULL,
                                .msg_controllen = with_rights ? CMSG_SPACE(fd_bytes) : 0};
        ssize_t count = platform_send(socket, &header);
        if (count < 0 && !may_retry(socket, POLLOUT, deadline))
            return error_errno(error, "cannot send a message");
        done += count < 0 ? 0 : (size_t)count;
    }
    return true;
}

static bool receive_exactly(int socket, void *bytes, size_t size, Message *message, int64_t deadline) {
    for (size_t done = 0; done < size;) {
        Rights rights;
        struct msghdr header = {.msg_iov = &(struct iovec){(char *)bytes + done, size - done},
                                .msg_iovlen = 1,
                                .msg_control = &rights,
                                .msg_controllen = sizeof rights};
        ssize_t count = recvmsg(socket, &header, MSG_DONTWAIT);
        if (count < 0 && may_retry(socket, POLLIN, deadline))
            continue;
        if (count <= 0) {
            errno = count == 0 || errno == ECONNRESET ? EPIPE : errno;
            return false;
        }
        struct cmsghdr *part = CMSG_FIRSTHDR(&header);
        bool has_rights = part && part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS;
        for (size_t at = 0; has_rights && CMSG_LEN(at) < part->cmsg_len; at += sizeof(int)) {
            int fd = -1;
            memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
            fcntl(fd, F_SETFD, FD_CLOEXEC);
            adopt_descriptor(message, fd);
        }
        done += (size_t)count;
    }
    return true;
}

bool wire_receive(int socket, Message *message, int64_t deadline, Error *error) {
    wire_free(message);
    if (!descriptor_wait(socket, POLLIN, deadline))
        return error_errno(error, "no message came");
    deadline = clock_now_ms() + WIRE_STALL_MS;
    unsigned char bytes[NUMBER_SIZE];
    if (!receive_exactly(socket, bytes, sizeof bytes, message, deadline))
        return error_errno(error, "the connection ended");
    uint64_t header = decode(bytes);
    size_t length = header >> 32;
    message->type = header >> 16 & 0xffff;
    if ((header & 0xff) != WIRE_VERSION)
        return error_set(error, "the command and the service are of different versions; run: sudo sandvault setup");
    if (length > WIRE_MAX_BYTES)
        return error_set(error, "a message is over the limit of %d bytes", WIRE_MAX_BYTES);
    if (!receive_exactly(socket, buffer_reserve(&message->body, length), length, message, deadline))
        return error_errno(error, "a message was cut short");
    buffer_commit(&message->body, length);
    return (!message->malformed && message->fd_count == (header >> 8 & 0xff)) ||
           error_set(error, "a message came with the wrong number of open files");
}

bool wire_reply(int socket, Message *reply, const Error *failure) {
    if (failure) {
        wire_free(reply);
        wire_put_number(reply, (uint64_t)failure->code);
        wire_put_text(reply, failure->message);
    }
    reply->type = failure ? WIRE_FAILED : WIRE_OK;
    return wire_send(socket, reply, &(Error){0});
}

bool wire_await(int socket, Message *reply, int64_t deadline, Error *error) {
    if (!wire_receive(socket, reply, deadline, error))
        return false;
    if (reply->type != WIRE_FAILED)
        return reply->type == WIRE_OK || error_set(error, "unexpected reply of type %u", reply->type);
    int code = (int)wire_get_number(reply, INT32_MAX);
    error_set(error, "%s", wire_get_text(reply));
    error->code = code;
    return false;
}

bool wire_call(int socket, const Message *request, Message *reply, Error *error) {
    // A peer that refuses us says why and hangs up, perhaps before we have spoken.
    return (wire_send(socket, request, error) || error->code == EPIPE) && wire_await(socket, reply, NO_DEADLINE, error);
}

void wire_put_list(Message *message, const StringList *list) {
    wire_put_number(message, list->count);
    for (size_t i = 0; i < list->count; i++)
        wire_put_text(message, list->items[i]);
}

void wire_get_list(Message *message, StringList *list) {
    for (uint64_t left = wire_get_number(message, UINT32_MAX); left > 0 && !message->malformed; left--)
        list_add(list, wire_get_text(message));
}
