// Walking and deleting a tree that an agent may be changing. Each step goes by descriptor and follows no
// symbolic link, so none can be led out of the tree. The root helper never calls these. `uninstall` calls them as each
// folder's owner, and so as root only on a folder that is root's own.
#pragma once

#include <sys/stat.h>

#include "lib/base/list.h"

enum { TREE_MAX_DEPTH = 200 };

typedef bool TreeVisitor(int folder, const char *name, const struct stat *status, void *context, Error *error);
typedef bool TreeFilter(int folder, const char *name, const struct stat *status);

// Opens a folder, but not a link to one.
int tree_open(int folder, const char *name);
// Adds the names in an open folder, and sorts the list. Sets errno when it returns false.
bool tree_list_names(int folder, StringList *names);
// Whether the folder at this path has an entry of that name. A link that leads nowhere counts.
bool tree_holds(const char *folder, const char *name);
// Visits all that lies below `folder`, a folder before what it holds. Skips what vanishes or is closed to us. Goes on
// after a failure, and returns the first. Nesting deeper than TREE_MAX_DEPTH is a failure with the code ELOOP.
bool tree_walk(int folder, TreeVisitor *visit, void *context, Error *error);
// Deletes all that `folder` holds, at any depth, even in folders of ours whose mode shuts us out. It never goes into a
// mount, and fails there with the code EBUSY.
bool tree_empty(int folder, Error *error);
// The same for what `filter` accepts, and it goes into no other folder. It clears lock flags, so it is for the agent's
// files alone. What the system protects stays with no error, as does a folder that still holds something.
bool tree_prune(int folder, TreeFilter *filter, Error *error);
// Deletes a file, link or tree. One that is missing is no error.
bool tree_remove(int folder, const char *name, Error *error);
