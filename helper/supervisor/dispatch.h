// Giving each message that arrives to its handler. Each of the supervisor's peers has a table of its own, and can ask
// for nothing that is not in it:
//
//   the caller, before a session    requests.c
//   the caller, during one          session.c
//   the caller's other commands     control.c
//   the guest                       session.c
//   the gateway                     gateway_channel.c
//   a program inside                inside.c, which never waits for a message, and so has its own dispatch
#pragma once

#include "lib/proto/wire.h"

// Reads a message's fields, and fills the reply. lib/proto/protocol.h lists both.
typedef bool Handler(Message *request, Message *reply, Error *error);

// A table of these ends with an empty one.
typedef struct {
    unsigned type;
    Handler *handle;
} HandlerEntry;

// Takes one request from `socket`, and sends its reply or its refusal. False if the connection should be dropped,
// because it has closed or the request was unknown or malformed. A refusal is no reason to drop it.
bool dispatch_request(int socket, const HandlerEntry *table);
// Takes one message that has no reply. False if there is none, or it is unknown, or its handler fails.
bool dispatch_message(int socket, const HandlerEntry *table, Error *error);
