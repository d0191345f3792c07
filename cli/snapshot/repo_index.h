// An index that both the session and the person have changed, merged entry by entry.
#pragma once

#include "cli/snapshot/repo_scan.h"

// Gives the entry of an index with the session's changes and the person's, or an absent one if they changed the same
// path, or if either index is sparse or in the middle of a merge.
bool repo_index_merge(const RepoScan *scan, const GitFolder *folder, const GitScratch *scratch, Entry *merged,
                      Error *error);
