// The platform's part of the limits: what a session has used, and which limits it has met.
#pragma once

#include "helper/supervisor/dispatch.h"
#include "lib/confine/confine.h"
#include "lib/proto/exit_reason.h"
#include "lib/proto/limits.h"

// The figures are of all the session's processes together, and 0 where the platform cannot tell.
typedef struct {
    uint64_t cpu_ms, peak_memory, peak_processes;
    uint64_t kills;         // by the memory limit, so far
    uint64_t refused_forks; // by the process limit, so far
    // EXIT_REASON_MEMORY or EXIT_REASON_PROCESSES once that limit has been met, and until then EXIT_REASON_EXITED.
    ExitReason met;
    bool must_end; // the kernel does not enforce that limit, so the supervisor must end the session
} Reading;

// Call it before the supervisor is confined. It adds the paths that the meter will need to read.
void meter_prepare(Confinement *confinement);
// Finds the session's meters. Fails if the policy has a limit that cannot be enforced here.
bool meter_accept(Error *error);
// After meter_accept: whether a session gets this limit even if its policy sets none, to keep it from harming the host.
bool meter_has_default(LimitKind kind);
// Called from time to time, and once more when every process has ended.
Reading meter_read(const Limits *limits);

Handler meter_take_report; // GUEST_USAGE, on a platform where only the guest can measure
