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
    int terminal, inherited, memory, lifeline;
    pid_t server;
    uint16_t tcp_port, udp_port;
} Decoys;

#define NO_DECOYS ((Decoys){.terminal = -1, .inherited = -1, .memory = -1, .lifeline = -1})

// The project goes in a new folder below `parent`, and becomes the working directory.
bool decoys_create(Decoys *decoys, const char *parent, Error *error);
// Whether the process that the probe left behind is alive. Either way it is then told to go, and the decoy is renewed.
bool decoys_collect_straggler(const Decoys *decoys);
void decoys_remove(Decoys *decoys);

// Starts a process that answers on each of the sockets until `lifeline` is closed. It takes the sockets over.
pid_t decoy_server_start(int *sockets, size_t count, int *lifeline);
