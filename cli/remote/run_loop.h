// The two ends of one command that runs over a link.
#pragma once

#include "cli/remote/connection.h"
#include "lib/proto/launch.h"

// Has the far side run `order`, joined to this process's streams, terminal and signals. Returns its exit status, or -1.
int remote_client_loop(Connection *link, const Launch *order, Error *error);
// Runs this program as `order` says, below `folder`, and answers the request. If the link is lost, ends the command.
// False if it could not start, which is then for the caller to answer.
bool remote_server_loop(Connection *link, const Launch *order, const char *folder, Error *error);
