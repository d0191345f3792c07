// What the server does on one channel: a shell, a command, SFTP, or a connection to a port.
#pragma once

#include "cli/ssh/channel_io.h"
#include "lib/proto/launch.h"

typedef struct Channel {
    struct Channel *next;
    ssh_channel handle;
    struct ssh_channel_callbacks_struct callbacks;
    StreamLayout layout;
    StringList environment; // what the client asks to add to ours
    Streams streams;        // our ends of the program's streams; for a port, its socket
    ChannelIo input, output, errors;
    bool is_port;
    bool started; // there is a program or a socket to carry bytes for
    bool sent_eof;
    bool closed; // by the client
    pid_t child; // 0 once it has been reaped
    int status;
} Channel;

// A channel on which the client will ask for a program.
Channel *channel_for_program(ssh_channel handle);
// Takes a connected socket over.
Channel *channel_for_port(ssh_channel handle, int socket);
// Moves what bytes it can. False once the channel is finished.
bool channel_step(Channel *channel, ChannelLoop *loop);
void channel_destroy(Channel *channel);
