// RUNS AS ROOT, but for the checks at the end: what `setup` puts on a host, and `doctor` looks for. Each step leaves
// alone what is already right, so any can be repeated.
#pragma once

#include "lib/base/settings.h"

// Ends with NULL.
extern const char *const install_service_accounts[];

// Every command that needs root calls this first. It also sets the umask, so that the administrator's does not matter.
bool install_require_root(const char *command, Error *error);
// Root's own folders, and homes/ and shared/ on the volume.
bool install_folders(const Settings *settings, Error *error);
// The service accounts, the groups, and the folders that those accounts own.
bool install_accounts(Error *error);
// Copies this CLI and the programs installed with it to LAYOUT_PROGRAMS. Sets `changed` if any copy was out of date.
bool install_programs(bool *changed, Error *error);
// Writes a file that is embedded in this program to `path`. Sets `changed` unless it was there already.
bool install_embedded(const char *source, const char *path, bool *changed, Error *error);
// Waits until the helper answers and can build a sandbox.
bool install_await_helper(Error *error);

// These change nothing and need no root. Their errors name the fix.
bool install_check_programs(Error *error);
bool install_check_accounts(Error *error);
bool install_check_volume(const Settings *settings, Error *error);
// Whether `folder` and every folder above it is root's, is no symbolic link, and cannot be written by others.
bool install_check_ancestry(const char *folder, Error *error);
