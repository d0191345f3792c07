#pragma once

#include "cli/ui/command.h"

extern const Command command_project_forget;
