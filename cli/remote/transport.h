// Running a command on another host, through sandvault-ssh.
#pragma once

#include <sys/types.h>

#include "cli/remote/destination.h"

#define AUTO_TRANSPORT AUTO(transport_close)
#define NO_TRANSPORT ((Transport){.socket = -1, .errors = -1})

// The login shell may be any, so a script for it has one line, and no single quote, backslash or exclamation mark.
// A script is always a constant. Whatever varies is sent on its standard input.
#define TRANSPORT_SCRIPT(script) "exec /bin/sh -c '" script "'"
// The same, with $S as the CLI that `setup` left there, on either platform.
#define TRANSPORT_SANDVAULT(script)                                                                                    \
    TRANSPORT_SCRIPT("S=/var/lib/sandvault/programs/sandvault; [ -x $S ] || S=/var/db/sandvault/programs/sandvault; "  \
                     "[ -x $S ] || exit 127; " script)

// What is sent to the command.
typedef enum {
    TRANSPORT_BYTES,  // anything, unchanged
    TRANSPORT_FRAMES, // lib/proto/wire.h's frames, between which sandvault-ssh puts heartbeats
} TransportMode;

typedef struct {
    pid_t pid;  // of sandvault-ssh; 0 if it is not running
    int socket; // the command's input and output; does not block
    int errors; // the standard error of the command and of sandvault-ssh
} Transport;

bool transport_open(const Destination *destination, const char *command, TransportMode mode, Transport *transport,
                    Error *error);
// Hangs up and waits. Returns the command's exit status, or TRANSPORT_FAILED. It always fills in `error`, which says
// what went wrong unless the status is 0.
int transport_finish(Transport *transport, Error *error);
void transport_close(Transport *transport);
