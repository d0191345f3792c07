// Merging a repository ref by ref. A checkout is the HEAD of the repository or of a worktree, with its branch, its
// index and any unfinished rebase or the like: these change together or not at all. Commits that the outcome would
// leave without a name get a branch, and the person is told of those that it drops on purpose.
#pragma once

#include "cli/snapshot/repo_commits.h"

// For a repository that has been used since. Sets `moves` in its folders, adds to the scan's `written` and to the
// report, and says which objects of `to` the outcome needs.
bool repo_merge(RepoScan *scan, GitFolder *repository, Supply *supply, Error *error);
// The same for one that is to become what `to` has.
bool repo_merge_whole(RepoScan *scan, GitFolder *repository, Error *error);
