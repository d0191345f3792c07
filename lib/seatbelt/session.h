// The Seatbelt profile of a session, from the same policy and plan that build a sandbox on Linux.
#pragma once

#include "lib/policy/policy.h"
#include "lib/proto/plan.h"
#include "lib/proto/project_info.h"
#include "lib/seatbelt/profile.h"

typedef struct {
    const Policy *policy;
    const Plan *plan;
    const Project *project;
    const char *tag, *agent_root, *caller_home;
    uint16_t gateway_port;
} SeatbeltSession;

// Fails if the profile would be too large to compile.
bool seatbelt_write_session(Seatbelt *profile, const SeatbeltSession *session, Error *error);
