// Reading a repository in a snapshot, and copying its data to a scratch repository and back. A repository is given as
// the entry of its folder, such as .git. Only plain files are read: links and the like count as missing.
#pragma once

#include "cli/git/index.h"
#include "cli/git/scratch.h"
#include "cli/snapshot/changes.h"

// The entry at a relative path below a folder's entry. Gives an absent entry if there is none.
bool git_copy_find(ObjectStore *store, const Entry *folder, const char *path, Entry *entry, Error *error);
// Appends the contents of the file there. A missing one appends nothing.
bool git_copy_read(ObjectStore *store, const Entry *folder, const char *path, size_t limit, Buffer *contents,
                   Error *error);
// `name` is "config" or "config.worktree". A missing one has no settings.
bool git_copy_read_config(ObjectStore *store, const Entry *folder, const char *name, GitConfig *config, Error *error);
bool git_copy_read_format(ObjectStore *store, const Entry *repository, GitFormat *format, Error *error);
// `folder` is a repository, or one of the folders in its `worktrees`. A missing index has no entries.
bool git_copy_read_index(ObjectStore *store, const Entry *folder, const GitFormat *format, GitIndex *index,
                         Error *error);

// Copies a file, or the files below a folder, to `path` in the scratch repository. It is for HEAD, refs, packed-refs,
// reftable, logs and shallow: never give it settings, or a whole repository.
bool git_copy_in(ObjectStore *store, const Entry *entry, const GitScratch *scratch, const char *path, Error *error);
// Copies the refs of `folder`, a repository or one of its `worktrees`, with HEAD and the list of shallow commits.
bool git_copy_in_refs(ObjectStore *store, const Entry *folder, const GitScratch *scratch, Error *error);
// Copies the loose objects and packs of `repository`, but for those that `borrowed` has under the same name. That is
// the repository whose objects the scratch one borrows, or an absent entry. Call it again to add another snapshot's.
bool git_copy_in_objects(ObjectStore *store, const Entry *repository, const Entry *borrowed, const GitScratch *scratch,
                         Error *error);

// Stores the scratch repository's file `path`, and gives an entry for it with this mode.
bool git_copy_out(ObjectStore *store, const GitScratch *scratch, const char *path, mode_t mode, Entry *entry,
                  Error *error);
