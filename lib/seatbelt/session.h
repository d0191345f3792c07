// The Seatbelt profile of a session, from the same policy and plan that build a sandbox on Linux.
#pragma once

#include "lib/policy/policy.h"
#include "lib/proto/plan.h"
#include "lib/proto/project_info.h"
#include "lib/seatbelt/ports.h"

typedef struct {
    const Policy *policy, *ceiling;
    const Plan *plan;
    const Project *project;
    const char *tag, *agent_root, *caller_home;
    const PortsInUse *ports_in_use;
    uint16_t gateway_port;
    const StringList *unredacted; // files that files.redact matches, and that hold no secret
} SeatbeltSession;

// Fails if the profile would be too large to compile. `warnings` gets a sentence for each thing that it must keep
// closed for once.
bool seatbelt_write_session(Seatbelt *profile, const SeatbeltSession *session, StringList *warnings, Error *error);
