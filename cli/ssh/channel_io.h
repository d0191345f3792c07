// Moves bytes between SSH channels and descriptors. It buffers little, whichever side is slow.
#pragma once

#include <poll.h>

#include "cli/ssh/libssh.h"
#include "lib/base/buffer.h"

// One direction of one stream. The descriptor must not block, and is not closed here.
typedef struct {
    ssh_channel channel;
    int fd;
    bool is_errors;       // the channel's standard error
    bool whole_frames;    // sending: only whole frames of lib/proto/wire.h go, so that others can go between them
    bool writer_has_gone; // sending: nothing to read means the end
    bool ended;           // all is delivered and no more will come, or the destination takes no more
    bool has_data;        // receiving: some has come
    Buffer pending;       // read, and not yet delivered
    Buffer partial_frame;
} ChannelIo;

// The state of channel_loop_run. Each step says anew, in the first three fields, what to wait for before the next.
typedef struct {
    struct pollfd *watches;
    size_t watch_count;
    int64_t deadline;   // 0 runs the next step at once
    int64_t last_heard; // when the other end last sent a packet
    bool is_connected;
} ChannelLoop;

// False ends channel_loop_run.
typedef bool ChannelLoopStep(ChannelLoop *loop, void *context);

// Calls `step` whenever the connection or a watched descriptor is ready. The session no longer blocks.
void channel_loop_run(ssh_session session, ChannelLoopStep *step, void *context);
void channel_loop_watch(ChannelLoop *loop, int fd, short events);

// From the descriptor to the channel.
void channel_io_send(ChannelIo *io, ChannelLoop *loop);
// From the channel to the descriptor.
void channel_io_receive(ChannelIo *io, ChannelLoop *loop);
void channel_io_free(ChannelIo *io);
