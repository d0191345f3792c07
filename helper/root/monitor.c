#include "helper/root/monitor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/root/network.h"
#include "helper/root/recorder.h"
#include "helper/root/service.h"
#include "helper/root/session_locks.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/platform.h"
#include "lib/base/status.h"
#include "lib/proto/registry.h"

// A spare that waits this long is not part of a burst of starts, so it has time for what few sessions need.
enum { IDLE_MS = 30 };

static bool check(Monitor *monitor, Message *request, Message *reply, Error *error) {
    *error = monitor->unprepared;
    return wire_finish(request, error) && monitor->sandbox;
}

static bool open_secret_key(Monitor *monitor, Message *request, Message *reply, Error *error) {
    AUTO_FREE char *path = string_format(LAYOUT_SECRET_KEYS "/%u", monitor->caller);
    AUTO_CLOSE int fd = wire_finish(request, error) ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    wire_put_descriptor(reply, fd);
    return fd >= 0 || error_set(error, "cannot open %s; run: sudo sandvault setup", path);
}

// All that root will do. Any other message, or one out of its phase, ends the connection.
static const struct {
    unsigned type, phases;
    MonitorHandler *handle;
} requests[] = {
    {MONITOR_CHECK, PHASE_IDLE, check},
    {MONITOR_PROJECT_OPEN, PHASE_IDLE, project_open},
    {MONITOR_PROJECT_CLOSE, PHASE_IDLE, project_close},
    {MONITOR_PROJECT_REMOVE, PHASE_IDLE, project_remove},
    {MONITOR_SESSION_LIST, PHASE_IDLE, session_list},
    {MONITOR_SESSION_CONNECT, PHASE_IDLE, session_connect},
    {MONITOR_SESSION_TERMS, PHASE_IDLE, session_terms},
    {MONITOR_SESSION_START, PHASE_IDLE, session_start},
    {MONITOR_SECRET_KEY, PHASE_IDLE, open_secret_key},
    {MONITOR_SESSION_MASK, PHASE_RUNNING, session_mask},
    {MONITOR_SESSION_END, PHASE_RUNNING, session_end},
    {MONITOR_RECORDER_CONNECT, PHASE_IDLE | PHASE_RUNNING | PHASE_ENDED | PHASE_AUDITOR_ONLY, recorder_open},
    {MONITOR_NETWORK_OPEN, PHASE_RUNNING, network_open},
    {MONITOR_NETWORK_SOCKET, PHASE_RUNNING, network_lend_socket},
    {MONITOR_GATEWAY_START, PHASE_RUNNING, network_spawn_gateway},
};

static bool refuse_stranger(const Monitor *monitor, Error *error) {
    return error_set(error, "%s is not enrolled; run: sudo sandvault setup --user %s", monitor->caller_name,
                     monitor->caller_name);
}

static bool answer(Monitor *monitor, int supervisor) {
    AUTO_MESSAGE Message request = {0};
    AUTO_MESSAGE Message reply = {0};
    Error error = {0};
    if (!wire_receive(supervisor, &request, NO_DEADLINE, &error))
        return false;
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        if (requests[i].type == request.type && requests[i].phases & monitor->phase)
            return wire_reply(supervisor, &reply,
                              requests[i].handle(monitor, &request, &reply, &error) ? NULL : &error);
    return monitor->phase == PHASE_AUDITOR_ONLY && !refuse_stranger(monitor, &error) &&
           wire_reply(supervisor, &reply, &error);
}

// Adds the caller's uid, name and home to `greeting`.
static bool identify(Monitor *monitor, int connection, Message *greeting, Error *error) {
    if (!platform_peer_uid(connection, &monitor->caller))
        return error_errno(error, "cannot tell who is calling");
    const struct passwd *user = getpwuid(monitor->caller);
    if (!user)
        return error_set(error, "uid %u has no account, so it cannot be enrolled", monitor->caller);
    monitor->caller_group = user->pw_gid;
    snprintf(monitor->caller_name, sizeof monitor->caller_name, "%s", user->pw_name);
    wire_put_number(greeting, monitor->caller);
    wire_put_text(greeting, user->pw_name);
    wire_put_text(greeting, user->pw_dir);
    bool in_range = user->pw_uid >= monitor->settings.first_uid && user->pw_uid <= monitor->settings.last_uid;
    if (strncmp(user->pw_name, SERVICE_ACCOUNT_PREFIX, strlen(SERVICE_ACCOUNT_PREFIX)) == 0 ||
        (in_range && strncmp(user->pw_name, PROJECT_ACCOUNT_PREFIX, strlen(PROJECT_ACCOUNT_PREFIX)) == 0))
        return error_set(error, "%s is one of sandvault's own accounts, and cannot use it", user->pw_name);
    if (user->pw_uid == 0 || account_in_group(user, CALLERS_GROUP))
        return true;
    monitor->phase = PHASE_AUDITOR_ONLY;
    return account_in_group(user, AUDITORS_GROUP) || refuse_stranger(monitor, error);
}

// Passes the connection to the supervisor, and says who is calling or why they are refused.
static bool introduce(Monitor *monitor, int channel, int supervisor, const Error *no_supervisor) {
    AUTO_MESSAGE Message handover = {0};
    AUTO_MESSAGE Message greeting = {0};
    AUTO_PROJECTS ProjectList projects = {0};
    Error error = {0};
    AUTO_CLOSE int link = recorder_reach(&(Error){0}); // so that a recorder is ready before any caller comes
    if (!wire_receive(channel, &handover, NO_DEADLINE, &error))
        return false;
    int connection = wire_get_descriptor(&handover);
    if (no_supervisor || !wire_send(supervisor, &handover, &error)) {
        wire_reply(connection, &greeting, no_supervisor ? no_supervisor : &error);
        return false;
    }
    wire_put_text(&greeting, monitor->id);
    bool admitted = settings_read(&monitor->settings, &error) && identify(monitor, connection, &greeting, &error) &&
                    registry_read(monitor->caller, &projects, &error);
    descriptor_close(&link);
    link = recorder_connect(monitor, true, admitted ? "" : error.message, &(Error){0});
    if (link >= 0)
        wire_put_descriptor(&greeting, link);
    projects_put(&greeting, &projects);
    return wire_reply(supervisor, &greeting, admitted ? NULL : &error) && admitted;
}

int monitor_run(const char *id, int claim, int channel) {
    static Monitor monitor;
    monitor = (Monitor){.id = id, .claim = claim, .phase = PHASE_IDLE};
    Error error = {0};
    int supervisor = service_spawn("sandvault-supervisor", SUPERVISOR_ACCOUNT, &error);
    monitor.sandbox = sandbox_prepare(id, &monitor.unprepared);
    if (monitor.sandbox && !descriptor_wait(channel, POLLIN, clock_now_ms() + IDLE_MS))
        network_capture();
    bool admitted = introduce(&monitor, channel, supervisor, supervisor < 0 ? &error : NULL);
    while (admitted && answer(&monitor, supervisor))
        continue;
    // With the supervisor gone, every program that we started ends by itself.
    descriptor_close(&supervisor);
    if (monitor.sandbox)
        sandbox_end(monitor.sandbox, SANDBOX_PATIENCE_MS);
    claim_withdraw(id, monitor.caller);
    while (wait(NULL) > 0)
        continue;
    if (!sandbox_sweep(id))
        return STATUS_REFUSED;
    claim_release(id);
    return 0;
}
