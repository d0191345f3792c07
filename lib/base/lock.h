// Locks on files and folders, by flock. One lasts until its descriptor is closed, so a crash leaves none behind.
#pragma once

#include <fcntl.h>
#include <sys/file.h>

#include "lib/base/error.h"

// Opens `path` with open's `flags`, and locks it with flock's `operation`. O_CREAT makes a file for its owner alone.
// Returns the descriptor, or -1. With LOCK_NB, a lock that another holds is an error with code EWOULDBLOCK.
int lock_open(int folder, const char *path, int flags, int operation, Error *error);
// Whether someone holds an exclusive lock on it. False for a file that cannot be opened. True if flock cannot tell,
// because callers clean up after a holder that has gone.
bool lock_is_held(int folder, const char *path);
