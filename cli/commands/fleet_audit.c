// `sandvault fleet audit`. cli/fleet/audit_collect.h does the work.
#include "cli/commands/fleet.h"
#include "cli/fleet/audit_collect.h"
#include "lib/base/layout.h"

enum { HOST_TIMEOUT_MS = 30 * 60 * 1000 };

static bool write_report(const Arguments *arguments, const AuditCollection *collection, const json_t *rows,
                         Error *error) {
    // Read afresh, so that a time such as "30d" counts back from now.
    AUTO_FILTER Filter filter = {0};
    if (!filter_from_arguments(arguments, &filter, error))
        return false;
    return audit_collection_report(collection, rows, &filter, arguments_value(arguments, "output"), error);
}

static int audit(const Arguments *arguments, Error *error) {
    // A wrong filter is refused before any host is asked.
    AUTO_FILTER Filter checked = {0};
    if (!filter_from_arguments(arguments, &checked, error))
        return COMMAND_FAILED;
    AUTO_AUDIT_COLLECTION AuditCollection collection = NO_AUDIT_COLLECTION;
    arguments_values(arguments, "forget", &collection.forgotten);
    if (!audit_collection_open(&collection, error))
        return COMMAND_FAILED;
    Fanout fanout = {.job = audit_collect_host, .context = &collection, .timeout_ms = HOST_TIMEOUT_MS};
    AUTO_JSON *rows = fanout_run(arguments, &fanout, error);
    if (!rows)
        return COMMAND_FAILED;
    int status = fanout_report(arguments, rows, (const char *[]){"host", "ok", "records", "first_seen", "error", NULL});
    if (arguments_has(arguments, "output") && !write_report(arguments, &collection, rows, error))
        return COMMAND_FAILED;
    return status;
}

static const Option options[] = {
    {"output", 'o', "FILE", "write one HTML report of all the hosts"},
    {"forget", 0, "HOST", "believe this host's key and log afresh, after it was reinstalled"},
    {0},
};

const Command fleet_audit = {
    .name = "audit",
    .usage = "-i INVENTORY [-o FILE] [OPTIONS]",
    .summary = "collect and verify each host's audit log, and write one report",
    .details = "It needs root, sudo or the group " AUDITORS_GROUP " there. Each host's key and newest record are\n"
               "remembered, so a history that was rewritten or cut since the last time fails.",
    .examples = "sandvault fleet audit -i hosts.ini\nsandvault fleet audit -i hosts.ini -o fleet.html --since 30d",
    .options = {fanout_options, options, filter_options},
    .is_local = true,
    .run = audit,
};
