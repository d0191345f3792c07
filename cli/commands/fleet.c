// `sandvault fleet`, whose subcommands are in fleet_*.c.
#include "cli/commands/fleet.h"

const Command command_fleet = {
    .name = "fleet",
    .usage = "COMMAND -i INVENTORY",
    .summary = "provision, watch and audit many hosts at once, over SSH",
    .details = "Each host gets a result, and the exit status is 1 if any failed.",
    .examples = "sandvault fleet provision -i hosts.ini --package sandvault-0.1.0-linux-x86_64.tar.gz\n"
                "sandvault fleet status -i hosts.ini",
    .is_local = true,
    .subcommands =
        (const Command *const[]){&fleet_provision, &fleet_status, &fleet_run, &fleet_push_policy, &fleet_audit,
                                 &fleet_key, &fleet_join, &fleet_accept, &fleet_describe, NULL},
};
