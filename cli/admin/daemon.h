// Running the helper under the system's service manager.
#pragma once

#include "lib/base/error.h"

// Starts it if it is not running, and has it start with the machine. `restart` replaces one that runs, and spares its
// sessions.
bool daemon_start(bool restart, Error *error);
// Stops it, and removes it from the service manager.
bool daemon_remove(Error *error);
