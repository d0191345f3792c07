// What git keeps in a repository in order to obey it later: todo lists, strategies, options and lists of names. These
// say which contents are safe. Nothing here touches the file system.
#pragma once

#include "lib/base/list.h"

// For a file of the kind GIT_ENTRY_COMMANDS other than a todo list, and for reftable/tables.list. `inner` is its path
// in the repository. The paths in the work tree that it names are added to `paths`; they may lead through links.
bool git_stored_is_safe(const char *inner, const Buffer *text, StringList *paths);
bool git_stored_is_todo(const char *inner);
// Appends to `kept` the lines of a todo list that run no program or are in `before`. Returns how many it left out.
size_t git_todo_filter(const Buffer *before, const Buffer *now, Buffer *kept);
// Whether it is the hook of that name as git-lfs writes it, which only starts the git-lfs on the person's PATH.
bool git_hook_is_lfs(const char *name, const Buffer *text);
