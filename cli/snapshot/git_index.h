// What a merge must know of git's index and its other files, which make sense only together. Git itself is never run.
#pragma once

#include "cli/snapshot/merge.h"

// Whether `path` is a git index, and the two list the same staged files. `git status` rewrites the rest of it.
bool git_index_equal(ObjectStore *store, const char *path, const Entry *first, const Entry *second);
// Whether a file that both sides changed can stay as it is with nothing lost, such as a log or a refreshed index.
bool git_file_may_differ(ObjectStore *store, const MergeStep *step, const Entry *from);
// Deletes no object from a repository that has moved on, since new commits may need it. Where branches or the index
// are in conflict, changes none of them.
void git_keep_repositories_whole(Merge *merge);
