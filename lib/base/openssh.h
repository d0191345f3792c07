// What ~/.ssh/config means for a host, asked of OpenSSH, which alone reads all of its syntax.
#pragma once

#include "lib/base/spawn.h"

// Adds what `ssh -G` prints, in its order, as KEY=VALUE with lower-case keys. `user` and `port` may be "". False if
// there is no ssh, or it refuses its configuration.
// `start` is how the calling program starts others.
bool openssh_settings(SpawnStarter *start, const char *host, const char *user, const char *port, StringList *settings);
// The same, from what another's `ssh -G` has printed.
void openssh_parse_settings(const char *printed, StringList *settings);
