// A supervisor serves one connection: any number of requests, then at most one session. This is the state that all its
// parts share, and its ways to speak to root and to the caller. dispatch.h lists who may speak to it.
#pragma once

#include "helper/supervisor/dispatch.h"
#include "lib/policy/policy.h"
#include "lib/proto/guest_setup.h"
#include "lib/proto/launch.h"
#include "lib/proto/plan.h"
#include "lib/proto/project_info.h"
#include "lib/proto/session_info.h"
#include "lib/proto/upstream.h"

typedef struct {
    int caller; // the CLI's connection; -1 once it has gone
    // From root, and so to be trusted.
    uid_t caller_uid;
    char caller_name[256], caller_home[PATH_MAX];
    char id[SESSION_ID_LENGTH + 1]; // of the session, if one starts
    // The caller's request to start. Nothing acts on it until start.c has checked it.
    Plan plan;
    Launch launch;
    GuestSetup setup;
    Upstream upstream;
    Policy policy;
    // Notices wait here until the session runs. Before that the CLI expects a reply, and would take a notice for one.
    StringList early_notices;
    // Set once root has built the sandbox.
    Project project;
    char *agent_root;
    int guest;
    int watch;    // the fanotify group for the guest, or -1
    bool running; // the command has started
    Outcome outcome;
} Supervisor;

extern Supervisor supervisor;

// Sends a MONITOR request, and waits for its reply.
bool supervisor_ask_root(const Message *request, Message *reply, Error *error);
// Sends an EVENT to the CLI, if it is still there.
void supervisor_tell(const Message *event);
// Has the CLI print a line for the person.
PRINTF_LIKE(1) void supervisor_notice(const char *format, ...);

// requests.c: waits for the caller's requests.
void requests_serve(void);

// start.c
Handler start_session;     // REQUEST_SESSION_START
Handler start_offer_terms; // REQUEST_SESSION_TERMS

// control.c: takes connections from the caller's other commands.
void control_serve(int listener);

// session.c: watches the running session, and ends the process when it ends.
void session_supervise(void);
// SIGTERM to every process, and SIGKILL after the grace period. The first reason given stands.
void session_stop(ExitReason reason);
// The same with no grace period.
void session_kill(ExitReason reason);
// For --learn: the session has looked for this path in vain.
void session_tell_missing(const char *path);
// Whether it has an exit reason, other than that the command ended by itself.
bool session_is_ending(void);
// Has root take the sandbox down, by force if the guest has not finished.
void session_release(bool by_force);
