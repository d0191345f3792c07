// Moves bytes between SSH channels and descriptors, holding little whichever side is slow.
#pragma once

#include <poll.h>

#include "cli/ssh/libssh.h"
#include "lib/base/buffer.h"

// One direction of one stream. The descriptor must not block, and is not closed here.
typedef struct {
    ssh_channel channel;
    int fd;
    bool is_errors;    // the channel's standard error
    bool whole_frames; // outward: sends only whole frames of lib/proto/wire.h, so that others can go between them
    bool is_last_look; // outward: the writer has gone, so nothing to read means the end
    bool ended;        // all is delivered and no more will come, or the descriptor takes no more
    bool has_data;     // some has passed
    Buffer pending, partial;
} Flow;

// What to wait for before the next step.
typedef struct {
    struct pollfd *watches;
    size_t count;
    int64_t deadline;
    int64_t heard; // when the peer last sent a packet
    bool is_open;  // the connection is
} Turn;

// False ends flows_run.
typedef bool FlowStep(Turn *turn, void *context);

// Calls `step` whenever the connection or a watched descriptor has news. The session no longer blocks.
void flows_run(ssh_session session, FlowStep *step, void *context);
void turn_watch(Turn *turn, int fd, short event);
// From the descriptor to the channel.
void flow_outward(Flow *flow, Turn *turn);
// From the channel to the descriptor.
void flow_inward(Flow *flow, Turn *turn);
void flow_free(Flow *flow);
