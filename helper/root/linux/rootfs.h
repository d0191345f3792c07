// The root of a sandbox's file system: a tmpfs with the system's folders mounted read-only. Nothing else of the host is
// there until it is shared.
#pragma once

#include <sys/types.h>

#include "lib/proto/limits.h"

#define ROOTFS_AGENT_ROOT "/run/agent"
// A folder that only root can enter, for what is mounted elsewhere.
#define ROOTFS_PRIVATE "/run/covers"
#define ROOTFS_PINS ROOTFS_PRIVATE "/pins"
// Empty, and with no permissions. They are mounted over hidden paths.
#define ROOTFS_BLANK_FILE ROOTFS_PRIVATE "/file"
#define ROOTFS_BLANK_FOLDER ROOTFS_PRIVATE "/folder"

// In every network namespace.
enum { ROOTFS_LOOPBACK_INDEX = 1 };

// In new mount, network and UTS namespaces: builds the root, moves into it, and brings loopback up.
bool rootfs_build(Error *error);
// Inside, at the start: gives the account its session folder, and mounts over the host's names and sandvault's
// settings.
bool rootfs_finish(uid_t account, Error *error);
// Inside: the work of sandbox_mount. A mount point that is missing is made only on the tmpfs.
bool rootfs_mount(int source, const char *path, bool is_writable, Error *error);
// Inside: holds what the account can add to the tmpfs to the limits on disk and files.
bool rootfs_limit(const Limits *limits, Error *error);
