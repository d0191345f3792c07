// A repository's settings in a merge, setting by setting.
#pragma once

#include "cli/snapshot/repo_scan.h"

// Settles a config file that the session changed, or leaves it to the merge of files. With `keeps_format`, the settings
// that say how the repository is stored stay as they are now, since its other files do.
bool repo_config_settle(const RepoScan *scan, RepoPath *path, bool keeps_format, Error *error);
// For a repository or a worktree that stays although `to` has none. Takes out only what the session set and is not
// known to be safe.
bool repo_config_disarm(const RepoScan *scan, RepoPath *path, Error *error);
