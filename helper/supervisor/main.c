// sandvault-supervisor: reads what the caller sends, so that root need not. It is confined before it reads a byte.
#include <signal.h>
#include <unistd.h>

#include "helper/supervisor/audit.h"
#include "helper/supervisor/meter.h"
#include "helper/supervisor/supervisor.h"
#include "lib/base/clock.h"
#include "lib/base/layout.h"
#include "lib/base/loop.h"
#include "lib/base/status.h"
#include "lib/policy/source.h"

static bool receive_caller(Error *error) {
    AUTO_MESSAGE Message handover = {0};
    if (!wire_await(SERVICE_CHANNEL, &handover, NO_DEADLINE, error))
        return false;
    supervisor.caller = wire_take_descriptor(&handover);
    return wire_finish(&handover, error);
}

static bool compose_greeting(Message *greeting, Error *error) {
    AUTO_MESSAGE Message introduction = {0};
    AUTO_PROJECTS ProjectList projects = {0};
    if (!wire_await(SERVICE_CHANNEL, &introduction, NO_DEADLINE, error))
        return false;
    wire_copy_text(&introduction, supervisor.id, sizeof supervisor.id);
    supervisor.caller_uid = (uid_t)wire_get_number(&introduction, UINT32_MAX);
    wire_copy_text(&introduction, supervisor.caller_name, sizeof supervisor.caller_name);
    wire_copy_text(&introduction, supervisor.caller_home, sizeof supervisor.caller_home);
    audit_adopt_link(introduction.fd_count ? wire_take_descriptor(&introduction) : -1);
    projects_get(&introduction, &projects);
    wire_put_text(greeting, SANDVAULT_VERSION);
    wire_put_text(greeting, supervisor.id);
    projects_put(greeting, &projects);
    return wire_finish(&introduction, error);
}

// While no caller waits, so that the first request does not pay for paging in the code that reads it.
static void warm_up(void) {
    AUTO_POLICY Policy policy = {0};
    AUTO_POLICY Policy copy = {0};
    AUTO_FREE char *text = policy_add_base(&policy, &(Error){0}) ? policy_to_text(&policy) : NULL;
    policy_from_text(text ? text : "", &copy, &(Error){0});
}

static bool begin(void) {
    AUTO_CONFINEMENT Confinement confinement = {0};
    AUTO_MESSAGE Message greeting = {0};
    Error unconfined = {0}, error = {0};
    walls_of_supervisor(&confinement);
    meter_prepare(&confinement);
    bool confined = confine_self(&confinement, &unconfined);
    warm_up();
    if (!receive_caller(&error))
        return false;
    bool admitted = confined && compose_greeting(&greeting, &error);
    return wire_reply(supervisor.caller, &greeting, admitted ? NULL : confined ? &error : &unconfined) && admitted;
}

static void leave_with_monitor(void *context) {
    _exit(STATUS_REFUSED);
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    if (!begin())
        _exit(STATUS_REFUSED);
    // Root says nothing unasked, so this can only be its end.
    loop_watch(SERVICE_CHANNEL, POLLIN, leave_with_monitor, NULL);
    requests_serve();
    loop_run();
    _exit(0);
}
