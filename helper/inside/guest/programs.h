// Tells the supervisor of each program that the session executes, for the audit log.
#pragma once

#include "lib/base/error.h"

// Call it once confined, and before the command starts. It works in lib/base/loop.h.
bool programs_watch(bool nesting, Error *error);
