// Reading the refs of a repository in a snapshot, however git has stored them.
#pragma once

#include "cli/git/refs.h"
#include "cli/snapshot/git_copy.h"

// The refs that `folder` itself holds, with HEAD, as cli/git/refs.h describes them. It is a repository, one of its
// `worktrees`, or absent. Git is run only for reftable, where names such as CHERRY_PICK_HEAD are refs too. NULL on
// failure.
json_t *git_refs_read(ObjectStore *store, const Entry *folder, const GitFormat *format, Error *error);
