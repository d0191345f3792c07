// The commands that run an agent. Each is a preset with an `agent` key.
#pragma once

#include "cli/ui/command.h"

// The command for a preset of the caller's or the administrator's. NULL if there is no such agent.
// It lasts until the next call.
const Command *agent_find_command(const char *name);
