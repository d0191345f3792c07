// What root builds around one session: see linux/sandbox.c and darwin/sandbox.c. A sandbox serves once.
#pragma once

#include "lib/proto/plan.h"
#include "lib/proto/project_info.h"

// How long a guest whose supervisor has gone may take to clean up.
enum { SANDBOX_END_TIMEOUT_MS = 10000 };

typedef struct Sandbox Sandbox;

// What a sandbox is to hold, and for whom. plan_get has kept the plan's counts and enums in range. shares.c has checked
// each share, and sessions.c each mask. The limits may be any numbers, since they only restrict the caller's own
// session.
//
// plan->sharing says how the account gets the caller's rights in the shares:
//   SHARING_IDMAP      Root idmaps their mounts.
//   SHARING_ACL        The CLI has set ACLs, so root does nothing more.
//   SHARING_WANT_ACL   The CLI will set ACLs once it has the terms.
// plan->view_kind says what --overlay shows at the project's path, from the caller's folder plan->view:
//   PLAN_VIEW_LAYERS   Overlayfs over the project, with its upper layer in that folder.
//   PLAN_VIEW_CLONE    That folder, which holds a copy of the project.
//   Any other          Nothing for root to do.
typedef struct {
    const Plan *plan;
    const Project *project;
    uid_t caller;
    gid_t caller_group;
} SandboxSpec;

// Reads the rest of a request to open a project as PROJECT_BY_PATH, which only macOS accepts.
bool sandbox_read_claimed_path(Message *request, char path[PATH_MAX], Error *error);

// Builds ahead of time what is the same for every session. NULL, naming what the host lacks, if that fails.
Sandbox *sandbox_prepare(const char *id, Error *error);
// Whether the shares can be mounted as the plan says. If other terms are needed, the error has code ENOTSUP.
bool sandbox_try(Sandbox *sandbox, const SandboxSpec *spec, Error *error);
// Mounts the shares and masks, and starts the guest as the project's account. Returns the guest's socket, or -1.
// Where sandbox_try would fail, this fails alike, and the sandbox can still be started with another plan.
int sandbox_start(Sandbox *sandbox, const SandboxSpec *spec, Error *error);
// The session's own folder, as the guest sees it. It belongs to the account, and goes with the session.
const char *sandbox_agent_root(const Sandbox *sandbox);
bool sandbox_mask(Sandbox *sandbox, const Masks *masks, Error *error);
// Mounts `source` at `path`. It must have been opened inside, unless it is a device that is open for writing too.
bool sandbox_mount(Sandbox *sandbox, int source, const char *path, bool is_writable, Error *error);
// Adds a fanotify group with no marks, if the host can make one. Only one that root made says who changed a file.
void sandbox_offer_watch(Message *reply);
// Waits that long for the guest to exit, then kills all that is left. May be called again.
void sandbox_end(Sandbox *sandbox, int timeout_ms);
// Removes what a sandbox leaves on the host, whether it ended or its monitor crashed. False if something remains.
bool sandbox_sweep(const char *id);
