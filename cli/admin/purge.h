// RUNS AS ROOT, AND DELETES FILES: the steps of `uninstall`. Root deletes only in folders that are root's. Any other
// folder is emptied by a child process that has become its owner.
#pragma once

#include "lib/base/error.h"

// Stops every caller's sessions, and waits for them.
bool purge_end_sessions(Error *error);
// Fails if any owner has work that a purge would lose. A session that is still running passes unless `are_stopped`.
bool purge_check(bool are_stopped, Error *error);
// An earlier `uninstall` without --purge may have removed the helper, which removing a project needs.
bool purge_start_helper(Error *error);
// Does what `project remove` does, as each owner and for all their projects.
bool purge_projects(Error *error);
// Removes the programs and the run-time folder; with `all`, the service accounts, settings, state and logs too.
bool purge_installation(bool all, Error *error);
