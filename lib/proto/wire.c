#include "lib/proto/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/platform.h"

// The sizes of a number field, and of the parts of a header.
enum { NUMBER_SIZE = 8, LENGTH_SIZE = 4, TYPE_SIZE = 2 };

// A control message of descriptors. It has room for more than any kernel passes at once, so none is dropped unseen.
typedef union {
    struct cmsghdr header;
    char space[sizeof(struct cmsghdr) + 520 * sizeof(int)];
} Rights;

static void append_big_endian(Buffer *buffer, uint64_t number, size_t size) {
    unsigned char *bytes = (unsigned char *)buffer_reserve(buffer, size);
    for (size_t i = 0; i < size; i++)
        bytes[size - 1 - i] = (unsigned char)(number >> 8 * i);
    buffer_commit(buffer, size);
}

static uint64_t read_big_endian(const unsigned char *bytes, size_t size) {
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}

void wire_append_frame(Buffer *output, const Message *message) {
    append_big_endian(output, message->body.length, LENGTH_SIZE);
    append_big_endian(output, message->type, TYPE_SIZE);
    append_big_endian(output, message->fd_count, 1);
    append_big_endian(output, WIRE_VERSION, 1);
    buffer_append(output, message->body.data, message->body.length);
}

FrameHeader wire_decode_header(const void *bytes) {
    const unsigned char *header = bytes;
    return (FrameHeader){.length = read_big_endian(header, LENGTH_SIZE),
                         .type = (unsigned)read_big_endian(header + LENGTH_SIZE, TYPE_SIZE),
                         .fd_count = header[LENGTH_SIZE + TYPE_SIZE],
                         .version = header[LENGTH_SIZE + TYPE_SIZE + 1]};
}

void wire_put_number(Message *message, uint64_t number) {
    append_big_endian(&message->body, number, NUMBER_SIZE);
}

void wire_put_bytes(Message *message, const void *bytes, size_t size) {
    wire_put_number(message, size);
    buffer_append(&message->body, bytes, size);
}

void wire_put_text(Message *message, const char *text) {
    wire_put_bytes(message, text, strlen(text) + 1);
}

// The message now owns `fd`. One that does not fit is closed, so a peer cannot fill our table of descriptors.
static void adopt_descriptor(Message *message, int fd) {
    if (fd >= 0 && message->fd_count < WIRE_MAX_DESCRIPTORS) {
        message->fds[message->fd_count++] = fd;
        return;
    }
    message->malformed = true;
    descriptor_close(&fd);
}

void wire_put_descriptor(Message *message, int fd) {
    // From 3 up, so that the duplicate is never taken for a standard stream.
    adopt_descriptor(message, fcntl(fd, F_DUPFD_CLOEXEC, 3));
}

// The next `size` bytes, or NULL. Every field is read through here, so this is the one bounds check.
static const void *consume(Message *message, uint64_t size) {
    if (size > message->body.length - message->position)
        message->malformed = true;
    if (message->malformed)
        return NULL;
    const char *bytes = buffer_text(&message->body) + message->position;
    message->position += size;
    return bytes;
}

uint64_t wire_get_number(Message *message, uint64_t maximum) {
    const unsigned char *bytes = consume(message, NUMBER_SIZE);
    if (!bytes)
        return 0;
    uint64_t number = read_big_endian(bytes, NUMBER_SIZE);
    if (number > maximum)
        message->malformed = true;
    return message->malformed ? 0 : number;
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
    // The field's last byte must be its one NUL.
    if (strnlen(text, size) + 1 != size)
        message->malformed = true;
    return message->malformed ? "" : text;
}

void wire_copy_text(Message *message, char *text, size_t capacity) {
    const char *source = wire_get_text(message);
    if (strlen(source) >= capacity) {
        message->malformed = true;
        source = "";
    }
    memcpy(text, source, strlen(source) + 1);
}

void wire_get_list(Message *message, StringList *list) {
    // A false count costs nothing: the loop stops where the message does.
    uint64_t count = wire_get_number(message, UINT32_MAX);
    for (uint64_t i = 0; i < count && !message->malformed; i++)
        list_add(list, wire_get_text(message));
}

int wire_get_descriptor(Message *message) {
    if (message->fd_position == message->fd_count)
        message->malformed = true;
    if (message->malformed)
        return -1;
    return message->fds[message->fd_position++];
}

int wire_take_descriptor(Message *message) {
    if (wire_get_descriptor(message) < 0)
        return -1;
    return descriptor_take(&message->fds[message->fd_position - 1]);
}

bool wire_has_more(const Message *message) {
    return !message->malformed && message->position < message->body.length;
}

bool wire_finish(const Message *message, Error *error) {
    if (message->malformed || wire_has_more(message) || message->fd_position != message->fd_count)
        return error_set(error, "malformed message of type %u", message->type);
    return true;
}

void wire_free(Message *message) {
    buffer_free(&message->body);
    for (size_t i = 0; i < message->fd_count; i++)
        descriptor_close(&message->fds[i]);
    *message = (Message){0};
}

bool wire_send(int socket, const Message *message, Error *error) {
    if (message->malformed || message->body.length > WIRE_MAX_BYTES)
        return error_set(error, "a message is over the limit of %d bytes or %d open files", WIRE_MAX_BYTES,
                         WIRE_MAX_DESCRIPTORS);
    AUTO_BUFFER Buffer frame = {0};
    wire_append_frame(&frame, message);
    size_t fd_bytes = message->fd_count * sizeof(int);
    Rights rights = {.header = {.cmsg_len = CMSG_LEN(fd_bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&rights.header), message->fds, fd_bytes);
    int64_t deadline = clock_now_ms() + WIRE_STALL_MS;
    for (size_t done = 0; done < frame.length;) {
        struct iovec rest = {.iov_base = frame.data + done, .iov_len = frame.length - done};
        struct msghdr packet = {.msg_iov = &rest, .msg_iovlen = 1};
        // The descriptors go once, with the first bytes.
        if (done == 0 && fd_bytes > 0) {
            packet.msg_control = &rights;
            packet.msg_controllen = CMSG_SPACE(fd_bytes);
        }
        ssize_t count = platform_send(socket, &packet);
        if (count >= 0)
            done += (size_t)count;
        else if (!descriptor_may_retry(socket, POLLOUT, deadline))
            return error_errno(error, "cannot send a message");
    }
    return true;
}

// A peer can attach descriptors to any bytes. All go to the message, so that freeing it closes them.
static void adopt_received_descriptors(Message *message, const struct msghdr *packet) {
    const struct cmsghdr *control = CMSG_FIRSTHDR(packet);
    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
        return;
    for (size_t at = 0; CMSG_LEN(at) < control->cmsg_len; at += sizeof(int)) {
        int fd = -1;
        memcpy(&fd, CMSG_DATA(control) + at, sizeof fd);
        fcntl(fd, F_SETFD, FD_CLOEXEC);
        adopt_descriptor(message, fd);
    }
}

// Sets errno when it returns false: EPIPE if the peer has gone.
static bool receive_exactly(int socket, void *bytes, size_t size, Message *message, int64_t deadline) {
    for (size_t done = 0; done < size;) {
        Rights rights;
        struct iovec rest = {.iov_base = (char *)bytes + done, .iov_len = size - done};
        struct msghdr packet = {
            .msg_iov = &rest, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
        ssize_t count = recvmsg(socket, &packet, MSG_DONTWAIT);
        if (count > 0) {
            adopt_received_descriptors(message, &packet);
            done += (size_t)count;
        } else if (count == 0 || errno == ECONNRESET) {
            errno = EPIPE;
            return false;
        } else if (!descriptor_may_retry(socket, POLLIN, deadline)) {
            return false;
        }
    }
    return true;
}

bool wire_receive(int socket, Message *message, int64_t deadline, Error *error) {
    wire_free(message);
    if (!descriptor_wait(socket, POLLIN, deadline))
        return error_errno(error, "no message came");
    // A peer that starts a frame and then stalls cannot hold us for longer than this.
    int64_t frame_deadline = clock_now_ms() + WIRE_STALL_MS;
    unsigned char bytes[WIRE_HEADER_SIZE];
    if (!receive_exactly(socket, bytes, sizeof bytes, message, frame_deadline))
        return error_errno(error, "the connection ended");
    FrameHeader header = wire_decode_header(bytes);
    message->type = header.type;
    if (header.version != WIRE_VERSION)
        return error_set(error, "the command and the service are of different versions; run: sudo sandvault setup");
    // The length is the peer's word, so it is checked before any memory is set aside.
    if (header.length > WIRE_MAX_BYTES)
        return error_set(error, "a message is over the limit of %d bytes", WIRE_MAX_BYTES);
    char *body = buffer_reserve(&message->body, header.length);
    if (!receive_exactly(socket, body, header.length, message, frame_deadline))
        return error_errno(error, "a message was cut short");
    buffer_commit(&message->body, header.length);
    if (message->malformed || message->fd_count != header.fd_count)
        return error_set(error, "a message came with the wrong number of open files");
    return true;
}

bool wire_reply(int socket, Message *reply, const Error *failure) {
    if (failure) {
        // Whatever was put in the reply before the failure, descriptors too, must not be sent.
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
    if (reply->type == WIRE_OK)
        return true;
    if (reply->type != WIRE_FAILED)
        return error_set(error, "unexpected reply of type %u", reply->type);
    int code = (int)wire_get_number(reply, INT32_MAX);
    error_set(error, "%s", wire_get_text(reply));
    error->code = code;
    return false;
}

bool wire_call(int socket, const Message *request, Message *reply, Error *error) {
    // A peer that refuses us says why and hangs up, perhaps before we have sent anything. Its reason is still there to
    // be read.
    if (!wire_send(socket, request, error) && error->code != EPIPE)
        return false;
    return wire_await(socket, reply, NO_DEADLINE, error);
}
