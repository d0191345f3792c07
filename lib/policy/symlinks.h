// Resolving a path, as realpath does, but following only the symbolic links that the caller accepts.
#pragma once

#include <sys/stat.h>

#include "lib/base/memory.h"

// `link` is the link's own real path.
typedef bool SymlinkJudge(const char *link, const struct stat *status, const void *context);

// Resolves an absolute path as far as it exists. A link that `may_follow` refuses, or one too many, stays in the result
// as if it were a folder, and the first such is copied to `refused`, which may be NULL.
char *symlinks_resolve(const char *path, SymlinkJudge *may_follow, const void *context, char **refused);
