// `sandvault fleet provision`. cli/fleet/provision.h does the work.
#include "cli/commands/fleet.h"
#include "cli/fleet/provision.h"

enum { HOST_TIMEOUT_MS = 15 * 60 * 1000 };

static int provision_hosts(const Arguments *arguments, Error *error) {
    AUTO_LIST StringList users = {0};
    arguments_values(arguments, "user", &users);
    AUTO_PROVISION Provision provision = {0};
    if (!provision_prepare(arguments_value(arguments, "package"), &users, &provision, error))
        return COMMAND_FAILED;
    Fanout fanout = {.job = provision_host, .context = &provision, .timeout_ms = HOST_TIMEOUT_MS};
    AUTO_JSON *rows = fanout_run(arguments, &fanout, error);
    if (!rows)
        return COMMAND_FAILED;
    const char *const columns[] = {"host", "ok", "version", "changed", "error", NULL};
    return fanout_report(arguments, rows, columns);
}

static const Option options[] = {
    {"package", 'p', "FILE", "a tarball from `make dist`, or a .deb; by default each host's sandvault_package"},
    {"user", 'u', "NAME", "enrol this user; by default, the one that logs in"},
    {0},
};

const Command fleet_provision = {
    .name = "provision",
    .usage = "-i INVENTORY [--package FILE] [OPTIONS]",
    .summary = "install or upgrade sandvault on each host, set it up and verify it",
    .details =
        "It needs root or sudo there. Each host then takes ceilings that you sign. A host that has this package\n"
        "already is not changed, and one where it fails is put back as it was.",
    .examples = "sandvault fleet provision -i hosts.ini --package sandvault-0.1.0-linux-x86_64.tar.gz\n"
                "sandvault fleet provision -i hosts.ini -l debian -p sandvault_0.1.0_amd64.deb -u ana -u ben",
    .options = {fanout_options, options},
    .is_local = true,
    .run = provision_hosts,
};
