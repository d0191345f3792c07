// The socket to a running gateway, on which it sends its reports and asks its questions.
#pragma once

#include "lib/proto/gateway_protocol.h"
#include "lib/proto/wire.h"

// Takes the socket over.
void gateway_channel_begin(int socket);
bool gateway_channel_send(const Message *message, Error *error);
// Sends, and serves the gateway until its GATEWAY_REPLY comes.
bool gateway_channel_call(const Message *request, Error *error);
// Waits for one message, and handles it. Any failure closes the channel, which ends the gateway.
bool gateway_channel_serve(int64_t deadline, Error *error);
// Hangs up, which ends the gateway, and serves it until it has gone.
void gateway_channel_end(void);
// A TCP socket of the session's network, from root, or -1.
int gateway_channel_borrow_socket(bool ipv6);
// The handler of GUEST_CONNECTION.
bool gateway_channel_take_guests_answer(Message *answer, Message *reply, Error *error);
// Puts the fields that every GATEWAY_ANSWER has.
void gateway_channel_begin_answer(Message *answer, uint64_t number, bool yes, uint64_t lasts_ms, const char *reason);
