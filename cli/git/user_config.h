// The caller's own git settings, as far as they make sense inside and hold no secret.
#pragma once

#include "cli/git/config.h"

// Gives a path's real one, or NULL if it is not to be read.
typedef char *PathResolver(const char *path, const void *context);

// Reads the global configuration as git would for `repository`, which may be NULL. Appends the settings to carry over
// to `settings`, and the global ignore file's contents to `ignores`.
void git_read_user_config(const char *repository, PathResolver *resolve, const void *context, Buffer *settings,
                          Buffer *ignores);
