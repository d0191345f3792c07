// What root mounts once the sandbox has been built: the guest's stand-ins, and the devices that the caller has opened.
#pragma once

#include "helper/supervisor/dispatch.h"

// Refuses a device that the policy does not name, or that is not the one at its path.
bool mounts_accept_devices(Error *error);
// Has root mount each of them, and closes them.
bool mounts_add_devices(Error *error);
Handler mounts_take_stand_in; // GUEST_MOUNT
