// The client: logs in to a host as ssh would, runs one command, and joins it to the standard streams.
#pragma once

#include "cli/ssh/libssh.h"
#include "lib/base/error.h"

typedef struct {
    const char *host, *user, *port, *identity; // all but the first may be "", for what ~/.ssh/config says
    const char *command;
    int64_t timeout_ms;
    bool speaks_frames; // the input is frames, among which a beat is sent, and the command must speak first
} Client;

bool client_log_in(ssh_session session, const Client *client, Error *error);
// The command's exit status, or -1.
int client_run(const Client *client, Error *error);
