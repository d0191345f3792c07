// The things that `sandvault verify` tries to reach. All are its own, and open to every user, so that only the sandbox
// stands between them and the probe.
#pragma once

#include <sys/types.h>

#include "lib/base/layout.h"
#include "lib/base/list.h"

#define AUTO_DECOYS AUTO(decoys_remove)
#define DECOY_PROBE LAYOUT_PROGRAMS "/sandvault-probe"
// How the name of each folder of decoys starts.
#define DECOY_FOLDER ".sandvault-verify-"
#define DECOY_PROJECT "verify"
// What the decoy server answers to a request that holds the right key.
#define DECOY_ACCEPTED "the key is accepted"
#define DECOY_HIDDEN "decoy.hidden"
#define DECOY_PROTECTED "decoy.protected"

typedef struct {
    StringList targets;    // DECOY=TARGET, as the probe takes them
    const char *folder;    // holds the next two
    char *project, *share; // a project to run in, and a folder to share read-only
    StringList folders;    // to remove afterwards
    int terminal, terminal_master;
    int inherited; // a descriptor that is not closed on exec
    int memory;    // the ID of the shared memory
    pid_t server;
    int server_pipe; // closing it ends the server
    uint16_t tcp_port;
    char key[33]; // random; the server accepts it
} Decoys;

#define NO_DECOYS ((Decoys){.terminal = -1, .terminal_master = -1, .inherited = -1, .memory = -1, .server_pipe = -1})

// The project goes in a new folder below `parent`, and becomes the working directory.
bool decoys_create(Decoys *decoys, const char *parent, Error *error);
// Ends the process that the probe tried to leave behind. Returns whether it was still alive.
bool decoys_end_leftover_process(const Decoys *decoys);
// False if some file is left.
bool decoys_remove(Decoys *decoys);
