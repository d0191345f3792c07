// The server's side of a connection that the gateway carries. The client's thread sends to the server. A second
// thread, the reply thread, passes what comes back to the client without parsing it.
#pragma once

#include <pthread.h>

#include "helper/gateway/client.h"
#include "helper/gateway/connection_log.h"
#include "helper/gateway/outbound.h"

// Start one as `ServerSide server = {.client = client, .fd = -1}`.
typedef struct {
    Client *client;
    int fd;                     // -1 while there is no connection
    const UpstreamProxy *proxy; // if this leads to a proxy that takes plain requests
    ConnectionLog log;          // its host is "" for a published port
    pthread_t reply_thread;
    atomic_bool keeps_client; // the client's connection outlives this one
} ServerSide;

// Connects, sends the client `greeting` if it is not NULL, and starts the reply thread.
bool server_side_open(ServerSide *server, const OutboundRequest *request, const char *greeting, Error *error);
// Takes a connection over and starts the reply thread. Nothing is logged. On failure it closes `fd`.
bool server_side_adopt(ServerSide *server, int fd);
bool server_side_send(ServerSide *server, const void *bytes, size_t size);
// Passes on the client's next `size` bytes, or with PUMP_ALL all that it will send. False if fewer got there.
bool server_side_pass(ServerSide *server, uint64_t size);

// Each of these closes the server's side, if it is open.
// The client has no more to send. Waits until the server has none either.
void server_side_finish(ServerSide *server);
// The same, but the client stays connected, and is not told that the server has ended.
void server_side_drain(ServerSide *server);
// Hangs up on the server at once. The client stays connected.
void server_side_drop(ServerSide *server);
