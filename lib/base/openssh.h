// What ~/.ssh/config means for a host, asked of OpenSSH, which alone reads all of its syntax.
#pragma once

#include "lib/base/list.h"

// Adds what `ssh -G` prints, in its order, as KEY=VALUE with lower-case keys. `user` and `port` may be "". False if
// there is no ssh, or it refuses its configuration.
bool openssh_settings(const char *host, const char *user, const char *port, StringList *settings);
