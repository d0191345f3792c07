// What stands in for a made-up account's folders, and for its entry in /etc. All of it is on the sandbox's tmpfs.
#pragma once

#include "helper/root/linux/share_mounts.h"

// Inside, after the shares and masks are in place.
bool ephemeral_mount(const SandboxSpec *spec, const ShareMounts *mounts, Error *error);
