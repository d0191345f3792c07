// The other names that bind mounts give a file. The table of mounts is read once in a process. A Mac has no such
// mounts.
#pragma once

#include "lib/base/list.h"

// Adds each other path at which the file at this real path appears.
void mounts_list_other_names(const char *path, StringList *names);
// Adds each mount point that lies in a folder.
void mounts_list_below(const char *folder, StringList *points);
