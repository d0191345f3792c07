// RUNS AS ROOT, AND DELETES FILES: `sandvault uninstall`.
#pragma once

#include "cli/ui/command.h"

// Ends every session and removes the service. With `purge`, it also removes every project's account and home, the
// settings and the logs. It then checks every owner, and asks, before it changes anything.
bool uninstall_run(const Arguments *arguments, bool purge, Error *error);
