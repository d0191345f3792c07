// The table of every command.
#pragma once

#include "cli/ui/command.h"

// `sandvault` itself, whose subcommands are all the others.
extern const Command command_root;
