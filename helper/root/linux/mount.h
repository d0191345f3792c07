// The kernel's mount calls, by descriptor. A mount is first cloned, which copies no file and leaves it attached
// nowhere, then restricted, and then attached. Working by descriptor means that a path which someone swaps meanwhile
// cannot redirect root.
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

// Clones the mounts at and below an open file or folder, which must be in our own mount namespace. The clone ignores
// setuid bits and devices. `writable` only leaves it as it was: a read-only source stays read-only. -1 on failure.
int mount_clone(int source, bool writable, Error *error);
// The same for a path that only root can change.
int mount_clone_path(const char *path, bool writable, Error *error);
// Makes a clone show owners as the user namespace `idmap` translates them. `flags` are further MOUNT_ATTR_ bits.
bool mount_set_idmap(int clone, int idmap, uint64_t flags, Error *error);
// Attaches a clone on top of an open file or folder.
bool mount_attach_on(int clone, int target, Error *error);
// Attaches a clone at `path` below `root`. It follows no link, and makes a missing mount point only on the file system
// of `root`, so never in a share.
bool mount_attach(int clone, const char *root, const char *path, Error *error);
// Puts a read-only clone of `source`, which only root can change, on top of an open file or folder.
bool mount_over(int target, const char *source, Error *error);
