// What depends on a repository from outside its folder: work trees, repositories that borrow its objects, and the
// project whose submodule it is. What the person still uses keeps what it depends on.
#pragma once

#include "cli/snapshot/repo_scan.h"

// Before repositories are decided: marks as used or held those that something which stays depends on.
bool repo_trees_hold(const RepoScan *scan, Error *error);
// Afterwards: a work tree that the session made stays whole if its repository or its worktree's folder stays.
bool repo_trees_settle(const RepoScan *scan, Error *error);
