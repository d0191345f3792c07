// sandvault-supervisor: reads what the caller sends, so that root need not. It is confined before it reads a byte.
#include <signal.h>
#include <unistd.h>

#include "helper/supervisor/audit.h"
#include "helper/supervisor/confinement.h"
#include "helper/supervisor/meter.h"
#include "helper/supervisor/supervisor.h"
#include "lib/base/clock.h"
#include "lib/base/layout.h"
#include "lib/base/loop.h"
#include "lib/base/status.h"
#include "lib/policy/source.h"

// Root's first message holds the caller's connection.
static bool receive_caller(Error *error) {
    AUTO_MESSAGE Message handover = {0};
    if (!wire_await(SERVICE_CHANNEL, &handover, NO_DEADLINE, error))
        return false;
    supervisor.caller = wire_take_descriptor(&handover);
    return wire_finish(&handover, error);
}

// Root's second message says who the caller is, or why the caller is refused.
static bool receive_introduction(ProjectList *projects, Error *error) {
    AUTO_MESSAGE Message introduction = {0};
    if (!wire_await(SERVICE_CHANNEL, &introduction, NO_DEADLINE, error))
        return false;
    wire_copy_text(&introduction, supervisor.id, sizeof supervisor.id);
    supervisor.caller_uid = (uid_t)wire_get_number(&introduction, UINT32_MAX);
    wire_copy_text(&introduction, supervisor.caller_name, sizeof supervisor.caller_name);
    wire_copy_text(&introduction, supervisor.caller_home, sizeof supervisor.caller_home);
    if (introduction.fd_count > 0)
        audit_adopt_connection(wire_take_descriptor(&introduction));
    projects_get(&introduction, projects);
    return wire_finish(&introduction, error);
}

static _Noreturn void refuse_caller(const Error *reason) {
    AUTO_MESSAGE Message reply = {0};
    wire_reply(supervisor.caller, &reply, reason);
    _exit(STATUS_REFUSED);
}

static void greet_caller(void) {
    AUTO_PROJECTS ProjectList projects = {0};
    Error error = {0};
    if (!receive_introduction(&projects, &error))
        refuse_caller(&error);
    AUTO_MESSAGE Message greeting = {0};
    wire_put_text(&greeting, SANDVAULT_VERSION);
    wire_put_text(&greeting, supervisor.id);
    projects_put(&greeting, &projects);
    if (!wire_reply(supervisor.caller, &greeting, NULL))
        _exit(STATUS_REFUSED);
}

static bool confine(Error *error) {
    AUTO_CONFINEMENT Confinement confinement = {0};
    confinement_for_supervisor(&confinement);
    meter_prepare(&confinement);
    return confine_self(&confinement, error);
}

// Parses a policy for nothing, while no caller waits, so that the first request does not pay for paging that code in.
static void warm_up(void) {
    AUTO_POLICY Policy policy = {0};
    if (!policy_add_base(&policy, &(Error){0}))
        return;
    AUTO_FREE char *text = policy_to_text(&policy);
    AUTO_POLICY Policy copy = {0};
    policy_from_text(text ? text : "", &copy, &(Error){0});
}

static void exit_with_monitor(void *context) {
    _exit(STATUS_REFUSED);
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    Error not_confined = {0};
    bool is_confined = confine(&not_confined);
    warm_up();
    // Root starts a supervisor ahead of need, so this may wait for a long time.
    if (!receive_caller(&(Error){0}))
        _exit(STATUS_REFUSED);
    // One that could not confine itself takes the connection only to say so. It reads nothing from it.
    if (!is_confined)
        refuse_caller(&not_confined);
    greet_caller();
    // Root sends nothing unasked, so if its socket becomes readable, its monitor has gone.
    loop_watch(SERVICE_CHANNEL, POLLIN, exit_with_monitor, NULL);
    requests_serve();
    loop_run();
    _exit(0);
}
