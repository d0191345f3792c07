// Where a work tree's repository is, when .git is not a plain folder. An agent may have written either side, so a claim
// counts only when the other side's files point back. All paths are real.
#pragma once

#include "lib/base/list.h"

// The folder that `tree`/.git is, or leads to. NULL if there is none.
char *git_folder_of(const char *tree);
// For a linked worktree or a submodule, the folder of the repository that it belongs to: a work tree, or a bare
// repository. NULL for anything else.
char *git_owner_of(const char *tree);
// The repository of a tree made with --separate-git-dir, or whose .git is a link: one that lies elsewhere, is not bare
// and belongs to no other tree. Else NULL.
char *git_separate_folder_of(const char *tree);
// The .git file of the worktree that a folder in .git/worktrees stands for, if that file points back. Else NULL.
char *git_worktree_file_of(const char *worktree_folder);
// Whether it has a HEAD and objects.
bool git_is_repository(const char *folder);
// Adds the repository, and those in its modules/ at any depth. It follows no link.
void git_list_with_submodules(const char *repository, StringList *repositories);
// Adds each folder in the repository's worktrees/, and in those of its submodules. It follows no link.
void git_list_worktree_folders(const char *repository, StringList *folders);
