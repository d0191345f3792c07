// What the bridge does for each simctl command, and what it checks first.
#pragma once

#include "cli/simulator/call.h"
#include "cli/simulator/request.h"

// On success the call has the exit status for its client.
bool verbs_serve(Call *call, const SimctlRequest *request, Error *error);
// When the session has ended: shuts down the devices that it booted, and ends its apps on the others.
void verbs_stop_all(Call *call);
