// The platform's walls around one session. A sandbox serves once.
#pragma once

#include "lib/proto/plan.h"
#include "lib/proto/project_info.h"
#include "lib/proto/root_protocol.h"

// How long a guest whose supervisor has gone may take to clean up.
enum { SANDBOX_PATIENCE_MS = 10000 };

typedef struct Sandbox Sandbox;

// Who moves in, and with what. All of it has been checked.
typedef struct {
    const Plan *plan;
    const Project *project;
    uid_t caller;
    gid_t caller_group;
} SandboxSpec;

// Builds ahead of time what is the same for every session. The error names what the host lacks.
Sandbox *sandbox_prepare(const char *id, Error *error);
// Whether the shares can be mounted as the plan says. If not, the error has code ENOTSUP. Nothing stays mounted.
bool sandbox_try(Sandbox *sandbox, const SandboxSpec *spec, Error *error);
// Shares, covers, and starts the guest as the project's account. Returns the guest's socket.
// An error with code ENOTSUP means that the shares need ACLs; the sandbox is then untouched, and may be started again.
int sandbox_start(Sandbox *sandbox, const SandboxSpec *spec, Error *error);
// The session's own folder as the guest sees it. It belongs to the account, and goes with the session.
const char *sandbox_agent_root(const Sandbox *sandbox);
bool sandbox_mask(Sandbox *sandbox, const Masks *masks, Error *error);
// Waits that long for the guest to end, then kills all that is left. May be called again.
void sandbox_end(Sandbox *sandbox, int patience_ms);
// Removes what a sandbox leaves on the host, whether it ended or its monitor crashed. False if something remains.
bool sandbox_sweep(const char *id);
