// One end of the connection between two CLIs. lib/proto/remote_protocol.h lists what is said on it.
#pragma once

#include "lib/proto/remote_protocol.h"
#include "lib/proto/wire.h"

#define AUTO_CONNECTION AUTO(connection_free)

typedef struct {
    int from, to;       // must not block, and are not closed here
    int64_t timeout_ms; // the silence that ends it; 0 at the client, where sandvault-ssh watches for that
    int64_t last_heard;
    bool is_lost;    // every error from here on has code EPIPE
    bool is_garbled; // it is lost because the other end broke the protocol
    Buffer input, output;
} Connection;

// These wait.
bool connection_send(Connection *connection, const Message *message, Error *error);
// Waits once for the connection to be ready, and then writes and reads what it can.
bool connection_wait(Connection *connection, Error *error);
bool connection_receive(Connection *connection, Message *message, Error *error);
// Receives a reply, and turns WIRE_FAILED into `error`.
bool connection_await(Connection *connection, Message *reply, Error *error);
// connection_send, then connection_await. `reply` may be NULL.
bool connection_call(Connection *connection, const Message *request, Message *reply, Error *error);
// Sends `reply` as WIRE_OK if `failure` is NULL, and else the failure.
bool connection_reply(Connection *connection, Message *reply, const Error *failure);
// Sends an open file from its start, in REMOTE_CHANGESET messages.
bool connection_send_file(Connection *connection, int fd, Error *error);
bool connection_receive_file(Connection *connection, int fd, uint64_t limit, Error *error);

// These do not wait.
// Adds to `input`. This is where a connection is found to be lost.
void connection_read(Connection *connection);
void connection_write(Connection *connection);
// Takes the next message out of `input`, passing over heartbeats. False if no whole one is there.
bool connection_take(Connection *connection, Message *message);
// When the silence will have lasted too long.
int64_t connection_deadline(const Connection *connection);
void connection_set_garbled(Connection *connection);
// Fills in the error for a lost connection, and returns false.
bool connection_error_lost(Error *error);
void connection_free(Connection *connection);
