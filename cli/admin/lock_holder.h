// RUNS AS ROOT, in `setup` and `uninstall`: finding and stopping a service's process by the fcntl lock that it holds.
// The kernel names the holder, so neither a stale file nor the service itself can point root at another process.
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

// 0 if nobody holds the lock.
pid_t lock_holder_find(const char *path);
// Sends the holder SIGTERM, and waits until it has let go. `name` is for the error.
bool lock_holder_stop(const char *path, const char *name, Error *error);
