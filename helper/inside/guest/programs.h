// Tells the supervisor of each program that the session executes, for the audit log.
#pragma once

#include "lib/base/error.h"

// Call it once confined, and before the command starts. It needs the event loop to run: each exec waits for it.
bool programs_watch(bool nesting, Error *error);
