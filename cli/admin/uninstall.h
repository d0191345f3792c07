// RUNS AS ROOT, AND DELETES FILES: `sandvault uninstall`.
#pragma once

#include "lib/base/error.h"

// Ends every session and removes the service. With `purge`, it also removes every project's account and home, the
// settings and the logs. The caller has asked the administrator first.
bool uninstall_run(bool purge, Error *error);
