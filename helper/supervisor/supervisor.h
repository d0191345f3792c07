// A supervisor serves one connection: any number of requests, then at most one session.
#pragma once

#include "lib/confine/confine.h"
#include "lib/policy/policy.h"
#include "lib/proto/launch.h"
#include "lib/proto/plan.h"
#include "lib/proto/project_info.h"
#include "lib/proto/session_info.h"
#include "lib/proto/upstream.h"

typedef struct {
    int caller; // the CLI's connection; -1 once it has gone
    uid_t caller_uid;
    char caller_name[256], caller_home[PATH_MAX];
    char id[SESSION_ID_LENGTH + 1];
    // The request to start.
    Plan plan;
    Launch launch;
    Upstream upstream;
    Policy policy;
    StringList early_notices; // held while the CLI waits for a reply, which a notice would be taken for
    // From the moment that root has built the sandbox.
    bool running;
    Project project;
    char *agent_root;
    int guest;
    Outcome outcome;
} Supervisor;

extern Supervisor supervisor;

// Reads a message's fields, and fills the reply. lib/proto/protocol.h lists both.
typedef bool Handler(Message *request, Message *reply, Error *error);
typedef struct {
    unsigned type;
    Handler *handle;
} Dispatch;

// Takes one message from `socket` and gives it to its row; `table` ends with an empty one. Without `replies` nothing
// is sent back. False, with the cause, when the socket should be dropped.
bool supervisor_dispatch(int socket, const Dispatch *table, bool replies, Error *error);
bool supervisor_ask_root(const Message *request, Message *reply, Error *error);
// Sends an EVENT to the CLI, if it is still there.
void supervisor_tell(const Message *event);
PRINTF_LIKE(1) void supervisor_notice(const char *format, ...);

// requests.c: waits for the caller's requests.
void requests_serve(void);
// start.c
Handler start_session, start_offer_terms;
// control.c: takes connections from the caller's other commands.
void control_serve(int listener);

// session.c: watches the running session, and ends the process when it ends.
void session_supervise(void);
// SIGTERM to every process, and SIGKILL after the grace period. The first reason given stands.
void session_stop(ExitReason ending);
// The same with no grace.
void session_kill(ExitReason ending);
// Has root end the session, by force if the guest has not finished.
void session_release(bool by_force);

// The platform's part: what the command may reach, and what this process may.
bool walls_of_command(Confinement *confinement, Error *error);
void walls_of_supervisor(Confinement *confinement);
// Refuses a request that the walls here cannot hold.
bool walls_accept(Error *error);
// Whether all of a session goes when its guest does. If not, root must clear up before the caller is told of the end.
extern const bool walls_end_with_guest;
