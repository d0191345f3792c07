// Messages between sandvault's programs. Only wire.c knows how their bytes are laid out.
//
// A frame is a header (length: 4 bytes, type: 2, descriptors: 1, version: 1) and fields. A field is a number (8 bytes)
// or a number and that many bytes. All is big-endian. Descriptors are sent with the header.
//
// A read past the end or out of range marks the message malformed and yields 0, "" or -1. So a reader takes all its
// fields, then asks wire_finish once, before it acts.
#pragma once

#include <stdint.h>

#include "lib/base/buffer.h"
#include "lib/base/list.h"

#define AUTO_MESSAGE AUTO(wire_free)

enum {
    WIRE_VERSION = 1,
    WIRE_HEADER_SIZE = 8,
    WIRE_MAX_BYTES = 4 << 20,
    WIRE_MAX_DESCRIPTORS = 250,
    WIRE_STALL_MS = 5000, // how long a frame that has begun may take
    WIRE_OK = 1,          // the types of the two replies; lib/proto/protocol.h has the others
    WIRE_FAILED = 2,      // error code, message
};

// Start one as `Message message = {.type = ...}`.
typedef struct {
    unsigned type;
    Buffer body;
    size_t position;
    int fds[WIRE_MAX_DESCRIPTORS]; // owned by the message
    size_t fd_count, fd_position;
    bool malformed;
} Message;

typedef struct {
    size_t length; // of the fields
    unsigned type, fd_count, version;
} FrameHeader;

void wire_put_number(Message *message, uint64_t number);
void wire_put_bytes(Message *message, const void *bytes, size_t size);
void wire_put_text(Message *message, const char *text);
void wire_put_list(Message *message, const StringList *list);
// The message takes a duplicate.
void wire_put_descriptor(Message *message, int fd);

// A number above `maximum` makes the message malformed.
uint64_t wire_get_number(Message *message, uint64_t maximum);
// These two return pointers into the message. Text has no NUL inside.
const void *wire_get_bytes(Message *message, size_t *size);
const char *wire_get_text(Message *message);
// Text that, with its NUL, must fit in `capacity`.
void wire_copy_text(Message *message, char *text, size_t capacity);
// Adds to `list`.
void wire_get_list(Message *message, StringList *list);
// Still owned by the message.
int wire_get_descriptor(Message *message);
// A descriptor that the caller now owns.
int wire_take_descriptor(Message *message);
// Whether fields remain, for messages that are a run of like items.
bool wire_has_more(const Message *message);
// False if a read failed, or bytes or descriptors are left over.
bool wire_finish(const Message *message, Error *error);
void wire_free(Message *message);

// Appends the header and the fields to `output`. It does not send the descriptors that the header counts.
void wire_append_frame(Buffer *output, const Message *message);
FrameHeader wire_decode_header(const void *bytes);

bool wire_send(int socket, const Message *message, Error *error);
// Waits for a frame to begin until `deadline`. A closed connection is an error with code EPIPE.
bool wire_receive(int socket, Message *message, int64_t deadline, Error *error);
// Sends `reply` as WIRE_OK if `failure` is NULL, and else the failure.
bool wire_reply(int socket, Message *reply, const Error *failure);
// Receives a reply, and turns WIRE_FAILED into `error`.
bool wire_await(int socket, Message *reply, int64_t deadline, Error *error);
// wire_send, then wire_await for as long as it takes.
bool wire_call(int socket, const Message *request, Message *reply, Error *error);
