// Inside: what stands in for an ephemeral account's folders and its entry. All of it is on the sandbox's tmpfs.
#pragma once

#include "helper/root/linux/mounts.h"

// Whether the session's account is one that ephemeral_choose made up.
bool ephemeral_is_unlisted(const Plan *plan);
// After the shares and covers are in place.
bool ephemeral_mount(const SandboxSpec *spec, const MountList *mounts, Error *error);
