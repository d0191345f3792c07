// What `setup` puts on a host, and `doctor` looks for. Each step leaves alone what is already right.
#pragma once

#include "lib/base/settings.h"

// Ends with NULL.
extern const char *const install_service_accounts[];

// Also sets the umask, so that the administrator's own does not matter.
bool install_require_root(const char *command, Error *error);
bool install_folders(const Settings *settings, Error *error);
bool install_accounts(Error *error);
// Copies this CLI and the programs installed with it to LAYOUT_PROGRAMS.
bool install_programs(bool *changed, Error *error);
// Puts a file of the source tree at `path`. Sets `changed` unless it was there already.
bool install_embedded(const char *source, const char *path, bool *changed, Error *error);
// Waits until the helper answers and can build a sandbox.
bool install_await_helper(Error *error);

// These need no root, and their errors name the fix.
bool install_check_programs(Error *error);
bool install_check_accounts(Error *error);
bool install_check_volume(const Settings *settings, Error *error);
bool install_check_ancestry(const char *folder, Error *error);
