// Whether a server is the one that the caller knows.
#pragma once

#include "cli/ssh/known_hosts.h"
#include "cli/ssh/libssh.h"

// A changed or revoked key is refused, whatever StrictHostKeyChecking says. An unknown one is put to the person, if
// there is one.
bool host_key_check(ssh_session session, const KnownHosts *known, const char *host, Error *error);
