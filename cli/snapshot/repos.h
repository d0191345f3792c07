// A repository with its worktrees is one unit in a merge. Its files make sense only together, so they are never merged
// one by one. This comes before the merge of files, and decides what each repository is to be:
//
//   restored   nobody has used it since, so it becomes just what `to` has
//   merged     it has been used, so its refs are merged by meaning (repo_merge.h), and objects are only added
//   left       it has been used and cannot be merged. Only its settings and hooks follow `to`
//
// It then rewrites the request's snapshots, so that the merge of files has no choice left in a repository.
#pragma once

#include "cli/snapshot/merge.h"

// How the branches start that keep commits which would have no other name.
#define REPOS_BRANCH_STEM "refs/heads/sandvault"

// Changes `from`, `to` and `paths` in `request`, which then points into `report`. Does nothing if the request has no
// `id`. Starts git only for a repository whose refs or index differ between `from` and `to`.
bool repos_prepare(ObjectStore *store, MergeRequest *request, RepoReport *report, Error *error);
// For joining two runs of one undo or apply. `request` takes the first run back from the project as the second found
// it, and `next` is the project as the second left it. Joined file by file, a repository that the person used between
// the runs would have a mix of their files and older ones: a branch that they packed, for one, would be in neither
// place. So in each such repository that the second run changed, `from` becomes `now`, and `to` that less the first
// run's work.
bool repos_rebase(ObjectStore *store, MergeRequest *request, const Snapshot *next, Error *error);
// Whether the folder at this path is a repository, of any name, that the merge may change.
bool repos_has(const RepoReport *report, const char *path);
// Prints what goes with the steps of this verdict, on standard output.
void repos_print(const RepoReport *report, Verdict verdict);
void repos_report_free(RepoReport *report);
