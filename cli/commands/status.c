// `status`: whether the service can start a session, for a person or a monitor.
#include "lib/base/status.h"
#include "cli/admin/health.h"
#include "cli/ui/output.h"
#include "lib/base/units.h"

static const Option status_options[] = {{"quiet", 'q', NULL, "print only a problem, with the time, as for a log"}, {0}};

static int status(const Arguments *arguments, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    AUTO(session_list_free) SessionList sessions = {0};
    Error problem = {0};
    bool healthy = health_check(&service, &sessions, &problem);
    if (arguments_has(arguments, "quiet")) {
        AUTO_FREE char *now = units_format_time(time(NULL));
        if (!healthy)
            output_notice("unhealthy at %s: %s", now, problem.message);
        return healthy ? 0 : STATUS_NO;
    }
    AUTO_JSON *fields =
        json_pack("{s:b, s:s?, s:I, s:I}", "healthy", healthy, "version", service.version[0] ? service.version : NULL,
                  "projects", (json_int_t)service.projects.count, "sessions", (json_int_t)sessions.count);
    if (!healthy)
        json_object_set_new(fields, "problem", json_from_text(problem.message));
    output_fields(arguments, fields);
    return healthy ? 0 : STATUS_NO;
}

const Command command_status = {
    .name = "status",
    .usage = "[--json] [--quiet]",
    .summary = "say whether the service can start a session for you",
    .details = "It exits 1 if not. `sandvault doctor` says more.",
    .examples = "sandvault status\nsandvault status --json",
    .options = {json_options, status_options},
    .run = status,
};
