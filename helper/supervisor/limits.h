// Holding a session to its limits, and saying which one it met.
#pragma once

#include "helper/supervisor/inside.h"
#include "helper/supervisor/supervisor.h"

// Puts the policy's limits in the plan and the launch, in place of whatever the caller sent there.
bool limits_accept(Error *error);
// Starts the timers, and the watch on what the session uses.
void limits_watch(void);
// Call it when every process has ended. If a limit was met, that becomes the exit reason. `usage` is what the guest
// measured, or NULL; it is returned with the platform's own figures added.
json_t *limits_finish(json_t *usage);

Handler limits_take_report; // GUEST_LIMIT
Handler limits_renew_lease; // CONTROL_RENEW
InsideHandler limits_tell;  // INSIDE_LIMITS
