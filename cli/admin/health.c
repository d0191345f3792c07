// Needs no root, but RUNS AS ROOT under `fleet status --everyone`, and in the health check that launchd runs.
#include "cli/admin/health.h"

#include "cli/admin/install.h"
#include "cli/client/recorder.h"
#include "lib/base/layout.h"
#include "lib/policy/ceiling.h"

// The first release's helper does not say.
static bool check_accounts_are_left(Message *reply, Error *problem) {
    uint64_t spare_accounts = wire_get_number(reply, UINT64_MAX);
    bool has_uid = !wire_has_more(reply) || wire_get_number(reply, 1);
    if (!has_uid && spare_accounts == 0)
        return error_set(problem, "every uid for project accounts has been used, so no new project can start; raise "
                                  "last_uid in " LAYOUT_SETTINGS);
    return true;
}

bool health_check(Service *service, SessionList *sessions, Error *problem) {
    if (!service_connect(service, problem))
        return false;
    if (!service_list_sessions(service, sessions, problem))
        return false;
    // The helper builds a trial sandbox.
    AUTO_MESSAGE Message reply = {0};
    if (!service_call(service, &(Message){.type = REQUEST_CHECK}, &reply, problem))
        return false;
    if (!check_accounts_are_left(&reply, problem))
        return false;
    Settings settings;
    if (!settings_read(&settings, problem))
        return false;
    if (!install_check_volume(&settings, problem))
        return false;
    AUTO_POLICY Policy ceiling = {0};
    if (!ceiling_read(LAYOUT_CEILING, NULL, &ceiling, problem))
        return false;
    return recorder_client_check(problem);
}
