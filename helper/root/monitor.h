// A monitor is root's side of one connection, in a process of its own. It gives the connection to an unprivileged
// supervisor, and tells it who is calling. Then it answers that supervisor's requests, on behalf of that caller alone.
//
// A supervisor parses whatever the caller sends. So in all that concerns files, accounts and other callers, a monitor
// trusts it no more than it trusts the caller. It does rely on it to apply the ceiling, to end the session, and to
// write true audit records, all of which concern this caller only.
//
// All supervisors run as one account. Each confines itself before it takes a connection, so that it cannot trace
// another, and so cannot borrow another's monitor.
#pragma once

#include "helper/root/sandbox.h"
#include "lib/base/settings.h"

// Each is a bit, so that a request can be allowed in several.
typedef enum {
    PHASE_IDLE = 1,         // no session has started
    PHASE_RUNNING = 2,      // the connection's one session runs
    PHASE_ENDED = 4,        // it has ended
    PHASE_AUDITOR_ONLY = 8, // the caller is not enrolled, but may read the audit log
} Phase;

typedef struct {
    const char *id; // of the session, should this connection start one
    int lock;       // the locked file of that ID: see session_locks.h
    Phase phase;
    Settings settings; // helper.conf, as it was when the caller connected
    // From the kernel and the account database, never from a request.
    uid_t caller;
    gid_t caller_group;
    char caller_name[256];
    // The session.
    Sandbox *sandbox; // NULL if none could be prepared
    Error no_sandbox; // why not
    Plan plan;
    Project project;
    bool has_gateway;
} Monitor;

// Prepares all that needs no caller, waits for a connection on `channel`, and serves it. Returns an exit status, which
// is 0 unless something is left for the listener to sweep.
int monitor_run(const char *id, int lock, int channel);

// One for each request; lib/proto/root_protocol.h lists their fields. A handler reads all of its request, and has
// wire_finish confirm that it was well formed, before it acts. wire_get_number takes the largest value allowed, and a
// larger one makes the request malformed. If a handler fails, `error` is sent in place of `reply`.
typedef bool MonitorHandler(Monitor *monitor, Message *request, Message *reply, Error *error);

// projects.c
MonitorHandler handle_project_open, handle_project_close, handle_project_remove;
// sessions.c
MonitorHandler handle_check, handle_session_list, handle_session_connect;
MonitorHandler handle_session_terms, handle_session_start, handle_session_mask, handle_session_mount,
    handle_session_end;
// network_requests.c
MonitorHandler handle_network_open, handle_network_socket, handle_gateway_start;
// recorder.c
MonitorHandler handle_recorder_connect;
// secret_key.c
MonitorHandler handle_secret_key;
