#include "helper/root/monitor.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "helper/root/network.h"
#include "helper/root/program.h"
#include "helper/root/recorder.h"
#include "helper/root/session_locks.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/platform.h"
#include "lib/base/status.h"
#include "lib/proto/registry.h"

// If no caller comes in this time, the monitor attaches the BPF program now. Few sessions need it, so in a burst of
// starts it is left until one does.
enum { IDLE_MS = 30 };

// All that root will do, and when. Any other message, or one out of its phase, ends the connection and its session.
static const struct {
    unsigned type;
    unsigned phases;
    MonitorHandler *handle;
} requests[] = {
    {MONITOR_CHECK, PHASE_IDLE, handle_check},
    {MONITOR_PROJECT_OPEN, PHASE_IDLE, handle_project_open},
    {MONITOR_PROJECT_CLOSE, PHASE_IDLE, handle_project_close},
    {MONITOR_PROJECT_REMOVE, PHASE_IDLE, handle_project_remove},
    {MONITOR_SECRET_KEY, PHASE_IDLE, handle_secret_key},
    {MONITOR_SESSION_LIST, PHASE_IDLE, handle_session_list},
    {MONITOR_SESSION_CONNECT, PHASE_IDLE, handle_session_connect},
    {MONITOR_SESSION_TERMS, PHASE_IDLE, handle_session_terms},
    {MONITOR_SESSION_START, PHASE_IDLE, handle_session_start},
    {MONITOR_SESSION_MASK, PHASE_RUNNING, handle_session_mask},
    {MONITOR_SESSION_MOUNT, PHASE_RUNNING, handle_session_mount},
    {MONITOR_SESSION_END, PHASE_RUNNING, handle_session_end},
    {MONITOR_NETWORK_OPEN, PHASE_RUNNING, handle_network_open},
    {MONITOR_NETWORK_SOCKET, PHASE_RUNNING, handle_network_socket},
    {MONITOR_GATEWAY_START, PHASE_RUNNING, handle_gateway_start},
    {MONITOR_RECORDER_CONNECT, PHASE_IDLE | PHASE_RUNNING | PHASE_ENDED | PHASE_AUDITOR_ONLY, handle_recorder_connect},
};

static bool refuse_unenrolled(Monitor *monitor, Message *request, Message *reply, Error *error) {
    return error_set(error, "%s is not enrolled; run: sudo sandvault setup --user %s", monitor->caller_name,
                     monitor->caller_name);
}

// NULL if the connection is to end.
static MonitorHandler *find_handler(const Monitor *monitor, unsigned type) {
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        if (requests[i].type == type && (requests[i].phases & monitor->phase))
            return requests[i].handle;
    // An auditor who tries another command has made an honest mistake, and is told so.
    return monitor->phase == PHASE_AUDITOR_ONLY ? refuse_unenrolled : NULL;
}

// False once the connection is over.
static bool answer_request(Monitor *monitor, int supervisor) {
    AUTO_MESSAGE Message request = {0};
    Error error = {0};
    if (!wire_receive(supervisor, &request, NO_DEADLINE, &error))
        return false;
    MonitorHandler *handle = find_handler(monitor, request.type);
    if (!handle)
        return false;
    AUTO_MESSAGE Message reply = {0};
    bool succeeded = handle(monitor, &request, &reply, &error);
    return wire_reply(supervisor, &reply, succeeded ? NULL : &error);
}

// If these could call, a process in a sandbox could ask for a wider one. A person's name may start as a project
// account's does, so for those the uid must be in the range too.
static bool is_sandvaults_account(const Settings *settings, const struct passwd *user) {
    if (strncmp(user->pw_name, SERVICE_ACCOUNT_PREFIX, strlen(SERVICE_ACCOUNT_PREFIX)) == 0)
        return true;
    bool in_range = user->pw_uid >= settings->first_uid && user->pw_uid <= settings->last_uid;
    return in_range && strncmp(user->pw_name, PROJECT_ACCOUNT_PREFIX, strlen(PROJECT_ACCOUNT_PREFIX)) == 0;
}

// Asks the kernel who connected, and the group database whether they may. Adds their uid, name and home to `greeting`.
static bool identify_caller(Monitor *monitor, int connection, Message *greeting, Error *error) {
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
    if (is_sandvaults_account(&monitor->settings, user))
        return error_set(error, "%s is one of sandvault's own accounts, and cannot use it", user->pw_name);
    if (user->pw_uid == 0 || account_in_group(user, CALLERS_GROUP))
        return true;
    if (!account_in_group(user, AUDITORS_GROUP))
        return refuse_unenrolled(monitor, NULL, NULL, error);
    monitor->phase = PHASE_AUDITOR_ONLY;
    return true;
}

// Fills the greeting, all but its descriptor, if the caller may be served.
static bool admit_caller(Monitor *monitor, int connection, Message *greeting, Error *error) {
    if (!settings_read(&monitor->settings, error))
        return false;
    wire_put_text(greeting, monitor->id);
    if (!identify_caller(monitor, connection, greeting, error))
        return false;
    AUTO_PROJECTS ProjectList projects = {0};
    if (!registry_read(monitor->caller, &projects, error))
        return false;
    projects_put(greeting, &projects);
    return true;
}

// Waits for the listener to bring a connection, passes it to the supervisor, and tells the supervisor who is calling
// or why they are refused. Root keeps no copy of the connection. `no_supervisor` says why `supervisor` is -1.
static bool greet_supervisor(Monitor *monitor, int channel, int supervisor, const Error *no_supervisor) {
    // This starts the recorder if none runs, and keeps it running, so that the caller need not wait for one.
    AUTO_CLOSE int idle_recorder = recorder_reach(&(Error){0});
    AUTO_MESSAGE Message handover = {0};
    AUTO_MESSAGE Message greeting = {0};
    Error error = {0};
    if (!wire_receive(channel, &handover, NO_DEADLINE, &error))
        return false;
    int connection = wire_get_descriptor(&handover);
    if (supervisor < 0) {
        wire_reply(connection, &greeting, no_supervisor);
        return false;
    }
    // The connection goes over before the caller is admitted, so that the supervisor can deliver a refusal too. It
    // reads nothing from the connection unless the greeting admits the caller.
    if (!wire_send(supervisor, &handover, &error)) {
        wire_reply(connection, &greeting, &error);
        return false;
    }
    bool is_admitted = admit_caller(monitor, connection, &greeting, &error);
    descriptor_close(&idle_recorder);
    // A refusal is recorded too. If no recorder answers, the supervisor gets no descriptor and starts no session.
    AUTO_CLOSE int recorder = recorder_connect(monitor, true, is_admitted ? "" : error.message, &(Error){0});
    if (!is_admitted) {
        wire_reply(supervisor, &greeting, &error);
        return false;
    }
    if (recorder >= 0)
        wire_put_descriptor(&greeting, recorder);
    return wire_reply(supervisor, &greeting, NULL);
}

// The supervisor's socket is closed by now, so it exits, and the guest and the gateway follow it.
static bool clean_up(Monitor *monitor) {
    if (monitor->sandbox)
        sandbox_end(monitor->sandbox, SANDBOX_END_TIMEOUT_MS);
    session_lock_withdraw(monitor->id, monitor->caller);
    // A recorder that we started is not among these children: it forks away, to outlive us.
    while (wait(NULL) > 0)
        continue;
    // If something remains, so does the lock's file, by which the listener knows to try again.
    if (!sandbox_sweep(monitor->id))
        return false;
    session_lock_remove(monitor->id);
    return true;
}

int monitor_run(const char *id, int lock, int channel) {
    Monitor monitor = {.id = id, .lock = lock, .phase = PHASE_IDLE};
    // Neither failure ends the monitor, since there is no caller to tell yet.
    Error no_supervisor = {0};
    int supervisor = program_open_service("sandvault-supervisor", SUPERVISOR_ACCOUNT, &no_supervisor);
    monitor.sandbox = sandbox_prepare(id, &monitor.no_sandbox);
    if (monitor.sandbox) {
        bool has_caller = descriptor_wait(channel, POLLIN, clock_now_ms() + IDLE_MS);
        if (!has_caller)
            network_capture();
    }
    bool is_open = greet_supervisor(&monitor, channel, supervisor, &no_supervisor);
    while (is_open)
        is_open = answer_request(&monitor, supervisor);
    descriptor_close(&supervisor);
    return clean_up(&monitor) ? 0 : STATUS_REFUSED;
}
