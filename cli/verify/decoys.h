// The things that `sandvault verify` tries to reach. All are its own, and open to every user, so that only the sandbox
// stands between them and the probe.
#pragma once

#include <sys/types.h>

#include "lib/base/list.h"

#define AUTO_DECOYS AUTO(decoys_remove)
#define DECOY_HIDDEN "decoy.hidden"
#define DECOY_PROTECTED "decoy.protected"

typedef struct {
    StringList targets;    // DECOY=TARGET, as the probe takes them
    char *project, *share; // a project to run in, and a folder to share read-only
    StringList folders;    // to remove afterwards
    int terminal, terminal_master;
    int inherited; // a descriptor that is not closed on exec
    int memory;    // the ID of the shared memory
    pid_t server;
    int server_pipe; // closing it ends the server
    uint16_t tcp_port, udp_port;
} Decoys;

#define NO_DECOYS ((Decoys){.terminal = -1, .terminal_master = -1, .inherited = -1, .memory = -1, .server_pipe = -1})

// The project goes in a new folder below `parent`, and becomes the working directory.
bool decoys_create(Decoys *decoys, const char *parent, Error *error);
// Ends the process that the probe tried to leave behind. Returns whether it was still alive.
bool decoys_end_leftover_process(const Decoys *decoys);
void decoys_remove(Decoys *decoys);

// server.c: starts a process that answers on each of the sockets until `server_pipe` is closed. The caller may then
// close its own copies of the sockets. Returns the process ID, or -1 with errno.
pid_t decoy_server_start(int *sockets, size_t count, int *server_pipe);
