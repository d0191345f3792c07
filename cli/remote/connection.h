// One end of the link between two CLIs. lib/proto/remote_protocol.h lists what is said on it.
#pragma once

#include "lib/proto/remote_protocol.h"
#include "lib/proto/wire.h"

#define AUTO_CONNECTION AUTO(connection_free)

// The descriptors must not block, and are not closed here.
typedef struct {
    int from, to;
    int64_t patience_ms; // the silence that ends it; 0 where sandvault-ssh keeps that watch
    int64_t heard;
    bool is_lost;    // every error from here on has code EPIPE
    bool is_garbled; // lost, by a frame that could not be read
    Buffer input, output;
} Connection;

// These wait.
bool connection_send(Connection *link, const Message *message, Error *error);
// Until more has come.
bool connection_wait(Connection *link, Error *error);
bool connection_receive(Connection *link, Message *message, Error *error);
// Receives a reply, and turns WIRE_FAILED into `error`.
bool connection_await(Connection *link, Message *reply, Error *error);
// `reply` may be NULL.
bool connection_call(Connection *link, const Message *request, Message *reply, Error *error);
// Sends `reply` as WIRE_OK if `failure` is NULL, and else the failure.
bool connection_reply(Connection *link, Message *reply, const Error *failure);
// Sends an open file from its start, in REMOTE_CHANGESET messages.
bool connection_send_file(Connection *link, int fd, Error *error);
bool connection_receive_file(Connection *link, int fd, uint64_t limit, Error *error);

// These do not wait. The first two may find that the link is lost.
void connection_read(Connection *link);
void connection_write(Connection *link);
// False until a whole message other than a beat has been read.
bool connection_take(Connection *link, Message *message);
// When the silence will have lasted too long.
int64_t connection_deadline(const Connection *link);
void connection_free(Connection *link);
