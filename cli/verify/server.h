// The decoy server. It answers every connection and datagram with DECOY_MARK, and every name with an address.
#pragma once

#include <sys/types.h>

typedef struct {
    int streams[3]; // listeners
    int datagrams, names;
    const char *key; // a request that holds it is answered with DECOY_ACCEPTED, and with the key itself
} DecoyServer;

// Starts a process that answers until `server_pipe` is closed. The caller may then close its own copies of the sockets.
// Returns the process ID, or -1 with errno.
pid_t decoy_server_start(DecoyServer *server, int *server_pipe);
