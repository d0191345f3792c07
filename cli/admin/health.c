#include "cli/admin/health.h"

#include "cli/admin/install.h"
#include "cli/client/recorder.h"
#include "lib/base/layout.h"
#include "lib/policy/ceiling.h"

bool health_check(Service *service, SessionList *sessions, Error *problem) {
    Settings settings;
    AUTO_POLICY Policy ceiling = {0};
    return service_connect(service, problem) && service_list_sessions(service, sessions, problem) &&
           service_call(service, &(Message){.type = REQUEST_CHECK}, NULL, problem) &&
           settings_read(&settings, problem) && install_check_volume(&settings, problem) &&
           ceiling_read(LAYOUT_CEILING, NULL, &ceiling, problem) && recorder_client_check(problem);
}
