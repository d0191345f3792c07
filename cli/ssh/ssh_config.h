// A host's entry in ~/.ssh/config. OpenSSH says what that is where it can, since libssh misreads some of the syntax:
// it takes `Host * !mini` to match mini.
#pragma once

#include "cli/ssh/client.h"
#include "cli/ssh/known_hosts.h"

// Sets the session's options. Reads `known` too, unless libssh had to read the entry: see ssh_config_finish.
bool ssh_config_apply(ssh_session session, const Client *client, KnownHosts *known);
// Reads `known` if that is still to do. libssh names its files only once it has connected.
void ssh_config_finish(ssh_session session, KnownHosts *known);
