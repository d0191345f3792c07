// `ps`: the caller's running sessions.
#include "cli/project/project.h"
#include "cli/ui/output.h"
#include "lib/base/units.h"

static int ps(const Arguments *arguments, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    AUTO(session_list_free) SessionList sessions = {0};
    if (!service_connect(&service, error))
        return COMMAND_FAILED;
    if (!service_list_sessions(&service, &sessions, error))
        return COMMAND_FAILED;
    AUTO_JSON *rows = json_array();
    for (size_t i = 0; i < sessions.count; i++) {
        const SessionInfo *session = &sessions.items[i];
        AUTO_FREE char *started = units_format_time((time_t)(session->started / 1000));
        json_array_append_new(rows, json_pack("{s:s, s:o, s:o, s:s}", "id", session->id, "project",
                                              json_from_text(project_label(session->project)), "command",
                                              json_from_text(session->command), "started", started));
    }
    output_rows(arguments, rows, (const char *[]){"id", "started", "project", "command", NULL},
                "No session is running.");
    return 0;
}

const Command command_ps = {
    .name = "ps",
    .usage = "[--json]",
    .summary = "list your running sessions",
    .examples = "sandvault ps\nsandvault ps --json",
    .options = {json_options},
    .run = ps,
};
