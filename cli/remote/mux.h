// Multiplexes a command's streams over a connection, at either end, in lib/base/loop.h. Each stream has its own flow
// control: it is sent only as far as the other end has given credit. So one that nobody reads holds up neither the
// others nor a signal.
#pragma once

#include "cli/remote/connection.h"
#include "lib/proto/launch.h"

// What differs between the client and the server.
typedef struct {
    bool is_server;
    // Gets each message that is not about a stream. Marking one malformed ends the connection.
    void (*on_message)(Message *message);
    void (*after_event)(void);
    void (*before_terminal_data)(void); // optional
} MuxRole;

// Takes the streams over. The loop stops if the connection is lost.
void mux_begin(Connection *connection, Streams *streams, const MuxRole *role);
// Queues a message behind the streams' bytes that were read before it.
void mux_send(const Message *message);
// For when the command has ended: from now on, a stream that has nothing to read has ended too.
void mux_drain(void);
bool mux_has_sent_all(void);
bool mux_has_delivered_all(void);
// Closes the streams.
void mux_end(void);
