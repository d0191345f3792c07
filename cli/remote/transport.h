// A command on another host, through sandvault-ssh.
#pragma once

#include <sys/types.h>

#include "cli/remote/destination.h"

#define AUTO_TRANSPORT AUTO(transport_close)
#define NO_TRANSPORT ((Transport){.socket = -1, .errors = -1})

// The login shell may be any, so a script for it has one line, and no single quote, backslash or exclamation mark.
// It is always a constant. Arguments go as data.
#define TRANSPORT_SCRIPT(script) "exec /bin/sh -c '" script "'"
// The same, with $S as the CLI that `setup` left there, on either platform.
#define TRANSPORT_SANDVAULT(script)                                                                                    \
    TRANSPORT_SCRIPT("S=/var/lib/sandvault/programs/sandvault; [ -x $S ] || S=/var/db/sandvault/programs/sandvault; "  \
                     "[ -x $S ] || exit 127; " script)

typedef struct {
    pid_t pid;
    int socket; // the command's input and output; does not block
    int errors;
} Transport;

// With `is_link`, what is sent must be frames, and beats go between them.
bool transport_open(const Destination *destination, const char *command, bool is_link, Transport *transport,
                    Error *error);
// Hangs up and waits. Returns the command's exit status, or TRANSPORT_FAILED, and puts in `error` what went wrong if
// that is a failure.
int transport_finish(Transport *transport, Error *error);
void transport_close(Transport *transport);
