// The session's limit on open connections, and when a connection that only waits must give up its slot.
//
// TCP does not say whether a client has closed its socket, or has only finished sending and still reads. So such a
// connection is kept while there is room, and is probed until the client's kernel has forgotten it. When slots run
// short, it goes as soon as its server is silent.
#pragma once

#include "helper/gateway/client.h"

#define SLOTS_LIMIT_TEXT "the session is at its limit of 1024 connections"

enum {
    SLOTS_LIMIT = 1024,
    SLOTS_SILENCE_MS = 1000, // after this long without a word from the server, a thread asks slots_is_abandoned
};

// For the main thread alone. False at the limit.
bool slots_have_room(void);
void slots_take(void);
void slots_give_back(void);
// Has the kernel probe a client that stays silent.
void slots_probe(const Client *client);
// Whether to stop waiting for this client's server. A request of the gateway's own has NULL, and goes on.
bool slots_is_abandoned(const Client *client);
// Waits for input from a server. False at the deadline, or once the client has abandoned the connection.
bool slots_await_server(const Client *client, int server, int64_t deadline);
