// The supervisor's part in a call of simctl: it checks the policy, limits and records the calls, and asks the person
// for the bridge. lib/proto/simctl_protocol.h has the whole path.
#pragma once

#include "helper/supervisor/inside.h"

InsideHandler simulator_pass_call; // INSIDE_SIMCTL
