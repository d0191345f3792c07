// The subcommands of `sandvault fleet`. The last three run on a host; the others, on the operator's machine.
#pragma once

#include "cli/ui/command.h"

extern const Command fleet_provision, fleet_status, fleet_run, fleet_push_policy, fleet_audit, fleet_key;
extern const Command fleet_join, fleet_accept, fleet_describe;
