// The socket at which callers reach the helper.
#pragma once

#include "lib/base/error.h"

// The socket at LAYOUT_SOCKET, listening without blocking. Anyone may connect; the monitor decides who is served.
int endpoint_open(Error *error);
// Whether the host's mounts have changed since the last call, so that a sandbox built ahead shows old ones.
bool endpoint_mounts_changed(void);
