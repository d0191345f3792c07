// A command's streams over a link, at either end, in lib/base/loop.h. A stream is sent only as far as the other end has
// room for it, so one that nobody reads holds up neither the others nor a signal.
#pragma once

#include "cli/remote/connection.h"
#include "lib/proto/launch.h"

typedef struct {
    bool is_far;
    void (*hear)(Message *message); // each that is not about a stream; marking it malformed garbles the link
    void (*review)(void);           // after every event
    void (*before_screen)(void);    // optional: before the terminal's output is sent
} MuxEnd;

// Takes the streams over. The loop stops if the link is lost.
void mux_begin(Connection *link, Streams *streams, const MuxEnd *end);
// Sends a message, in its turn among the streams' bytes.
void mux_send(const Message *message);
// The writers have gone: a stream with nothing more to read has ended.
void mux_take_last_look(void);
bool mux_have_sent_all(void);
bool mux_have_delivered_all(void);
// Closes the streams.
void mux_end(void);
