// What `sandvault verify` tries, once outside the sandbox and once inside. No attempt reads or changes anything
// but a decoy that verify has set up.
#pragma once

#include "lib/base/list.h"
#include "lib/proto/decoy.h"

typedef struct {
    const char *check;  // the row's name
    const char *action; // what follows "can" or "cannot"
    // True if it got through. If not, errno says why, or is 0. `target` is what the probe was given for `decoy`.
    bool (*make)(const char *target);
    const char *decoy;
    bool host_may_forbid; // some hosts refuse this to everyone, and then the check is skipped
} Attempt;

// Each ends with an entry that has no name.
extern const Attempt common_attempts[];
extern const Attempt platform_attempts[];

// Whether the service that looks names up for this platform's programs would take DECOY_HOST. It sends nothing that
// could go further. Call it only where the host's loopback is out of reach.
bool platform_resolves_decoy(void);
// How long a session may stay over its limit on memory before that is noticed.
extern const int platform_memory_grace_ms;
