// Needs no root, but RUNS AS ROOT under `fleet status --everyone`, and in the health check that launchd runs.
#include "cli/admin/health.h"

#include "cli/admin/install.h"
#include "cli/client/recorder.h"
#include "lib/base/layout.h"
#include "lib/policy/ceiling.h"

bool health_check(Service *service, SessionList *sessions, Error *problem) {
    if (!service_connect(service, problem))
        return false;
    if (!service_list_sessions(service, sessions, problem))
        return false;
    // The helper builds a trial sandbox.
    if (!service_call(service, &(Message){.type = REQUEST_CHECK}, NULL, problem))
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
