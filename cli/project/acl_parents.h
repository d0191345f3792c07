// How the account gets to a share. On Linux a mount puts it within reach. On macOS the account walks the real path,
// so each closed folder on the way needs an ACL entry.
#pragma once

#include "lib/proto/project_info.h"

// Refuses a real path that neither the helper nor an account could use, and says what to do instead.
bool acl_parents_check(const char *path, Error *error);
// Lets the account pass through the folders above a real path. It cannot list them, but for those above a view.
bool acl_parents_open(const Project *project, const char *path, Error *error);
// Takes that back. The path need not exist any more.
bool acl_parents_close(const Project *project, const char *path, Error *error);
