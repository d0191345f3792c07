// RUNS AS ROOT, in `setup` and `uninstall`: starting and stopping the helper under the system's service manager.
#pragma once

#include "lib/base/error.h"

// Starts the helper if it is not running, and has it start with the machine. With `restart`, a running helper is
// replaced; its sessions carry on.
bool daemon_start(bool restart, Error *error);
// Stops the helper, and removes it from the service manager.
bool daemon_remove(Error *error);
