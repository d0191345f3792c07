// The steps of `uninstall`. Even here root deletes only in folders that are root's; each owner empties their own.
#pragma once

#include "lib/base/error.h"

// Stops every caller's sessions, and waits for them.
bool purge_end_sessions(Error *error);
// Runs `project remove` as each owner, starting the helper if need be.
bool purge_projects(Error *error);
// Removes the programs and the run-time folder; with `all`, the service accounts, settings, state and logs too.
bool purge_installation(bool all, Error *error);
