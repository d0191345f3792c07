// The devices that a policy lets a session have, on Linux.
#pragma once

#include "lib/policy/policy.h"

// Patterns for what the key "gpu" shares, up to a NULL.
extern const char *const devices_of_gpu[];

bool devices_are_allowed(const Policy *policy, const char *path);
