// Walks and deletions in a tree that an agent may be changing: by descriptor, following no link. Root never calls
// these.
#pragma once

#include <sys/stat.h>

#include "lib/base/list.h"

enum { TREE_MAX_DEPTH = 200 };

typedef bool TreeVisitor(int folder, const char *name, const struct stat *status, void *context, Error *error);

// Opens a folder, but not a link to one.
int tree_open(int folder, const char *name);
// Adds the names in an open folder, and sorts the list. Sets errno when it returns false.
bool tree_list_names(int folder, StringList *names);
// Whether the folder at this path has an entry of that name, be it a link that leads nowhere.
bool tree_holds(const char *folder, const char *name);
// Visits all that lies below `folder`, a folder before what it holds. Passes over what vanishes or is closed to us, and
// goes on after a failure, the first of which it returns. Past TREE_MAX_DEPTH that has the code ELOOP.
bool tree_walk(int folder, TreeVisitor *visit, void *context, Error *error);
// Deletes all that `folder` holds, at any depth, opening up folders of ours that are closed.
bool tree_empty(int folder, Error *error);
// Deletes a file, link or tree. One that is missing is no error.
bool tree_remove(int folder, const char *name, Error *error);
