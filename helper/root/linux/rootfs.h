// The sandbox's root: a tmpfs with the system's folders bound read-only.
#pragma once

#include <sys/types.h>

#include "lib/proto/limits.h"

#define ROOTFS_AGENT_ROOT "/run/agent"
// What is mounted over hidden paths. Only root can enter the folder.
#define ROOTFS_MASKS "/run/covers"
#define ROOTFS_PINS ROOTFS_MASKS "/pins"
#define ROOTFS_BLANK_FILE ROOTFS_MASKS "/file"
#define ROOTFS_BLANK_FOLDER ROOTFS_MASKS "/folder"

// In new mount, network and UTS namespaces: builds the root, moves into it, and brings loopback up.
bool rootfs_build(Error *error);
// Inside, at the start: makes the account's session folder, and covers the host's own names and settings.
bool rootfs_finish(uid_t account, Error *error);
// Inside, last: holds what the account can add to the tmpfs to the limits on disk and files.
bool rootfs_limit(const Limits *limits, Error *error);
