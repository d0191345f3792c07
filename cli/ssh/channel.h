// What the server does on one channel: a shell, a command, SFTP, or a connection to a port.
#pragma once

#include "cli/ssh/channel_io.h"
#include "lib/proto/launch.h"

typedef struct Served {
    struct Served *next;
    ssh_channel channel;
    struct ssh_channel_callbacks_struct callbacks;
    StreamLayout layout;
    StringList environment;
    Streams streams;
    Flow input, output, errors;
    bool started, is_port, sent_end, closed;
    pid_t child; // 0 once it has been reaped
    int status;
} Served;

// A channel on which the client will ask for a program.
Served *served_for_program(ssh_channel channel);
// Takes a connected socket over.
Served *served_for_port(ssh_channel channel, int socket);
// False once the channel is finished.
bool served_step(Served *served, Turn *turn);
void served_free(Served *served);
