// The platform's part of the limits: what a session has used, and which limits it has met.
#pragma once

#include "lib/confine/confine.h"
#include "lib/proto/exit_reason.h"
#include "lib/proto/limits.h"

// Of all its processes together. 0 where the platform cannot tell.
typedef struct {
    uint64_t cpu_ms, peak_memory, peak_processes;
    ExitReason
        met; // EXIT_REASON_MEMORY or EXIT_REASON_PROCESSES, once either has refused something; else EXIT_REASON_EXITED
    bool over;                     // nothing holds the session to that limit, so the supervisor must end it
    uint64_t kills, refused_forks; // so far, by the limits of memory and of processes
} Reading;

// Before the supervisor is confined: adds what it will need to read.
void meter_prepare(Confinement *confinement);
// Fills in the defaults that keep a session from harming the host. Fails for a limit that cannot be held here.
bool meter_complete(Limits *limits, Error *error);
// Called from time to time, and once more when every process has ended.
Reading meter_read(const Limits *limits);
// GUEST_USAGE, where only the guest can measure.
bool meter_take_report(Message *report, Message *reply, Error *error);
