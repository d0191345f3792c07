// The secrets whose value came from a command. The CLI runs that command again when it is asked to. This decides when:
// shortly before the value expires, and within a limit when a server has refused the value.
#pragma once

#include "helper/supervisor/dispatch.h"

// `value` is what the command printed at the start.
void secret_commands_add(const char *name, const char *value);
void secret_commands_forget(void);

Handler secret_commands_take_value; // CALLER_SECRET_VALUE
