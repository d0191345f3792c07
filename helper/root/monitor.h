// A monitor is root's side of one connection. It answers one supervisor, on behalf of one caller.
#pragma once

#include "helper/root/sandbox.h"
#include "lib/base/settings.h"

typedef struct {
    const char *id;
    int claim;
    uid_t caller;
    gid_t caller_group;
    char caller_name[256];
    Settings settings;
    Sandbox *sandbox; // NULL if none could be prepared, and `unprepared` says why
    Error unprepared;
    enum { PHASE_IDLE = 1, PHASE_RUNNING = 2, PHASE_ENDED = 4, PHASE_AUDITOR_ONLY = 8 } phase;
    Project project; // these two once it runs
    Plan plan;
} Monitor;

// Prepares all that needs no caller, waits for a connection on `channel`, and serves it. Returns an exit status.
int monitor_run(const char *id, int claim, int channel);

// The requests, whose fields lib/proto/root_protocol.h lists. Each reads them all before it acts.
typedef bool MonitorHandler(Monitor *monitor, Message *request, Message *reply, Error *error);
MonitorHandler project_open, project_close, project_remove;
MonitorHandler session_list, session_connect, session_terms, session_start, session_mask, session_end;
MonitorHandler network_open, network_lend_socket, network_spawn_gateway;
