// Has programs in the session trust the gateway's certificate authority, and the caller's own. The guest writes the
// files: see helper/inside/guest/trust.c.
#pragma once

#include "helper/supervisor/dispatch.h"
#include "lib/base/list.h"

// Whether the session is to trust an authority of the gateway's.
bool trust_has_authority(void);
// Adds the variables that name the files. `can_mount` is false on macOS.
void trust_set_variables(StringList *environment, bool can_mount);

Handler trust_take_request; // GUEST_AUTHORITY
