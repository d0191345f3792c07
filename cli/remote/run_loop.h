// The event loops at the two ends of a connection, while a command runs over it.
#pragma once

#include "cli/remote/connection.h"
#include "lib/proto/launch.h"

// Has the server run `launch`, joined to this process's streams, terminal and signals. Returns its exit status, or -1.
int remote_client_loop(Connection *connection, const Launch *launch, Error *error);
// Runs this program as `launch` says, and replies to the request. A relative directory starts from `folder`. If the
// connection is lost, it ends the command. False if the command could not start, and then no reply has been sent.
bool remote_server_loop(Connection *connection, const Launch *launch, const char *folder, Error *error);
