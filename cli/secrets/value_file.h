// The file that a secret's `file` names.
#pragma once

#include "lib/policy/policy.h"

// Its path, by way of no link that an agent could have made. A relative one starts at `folder`, and is NULL if that is.
char *value_file_locate(const Secret *secret, const char *folder);
// Adds the located file to files.redact, unless a rule hides it already.
bool value_file_redact(Policy *policy, const Secret *secret, const char *project, const char *path, Error *error);
// The same for each secret that has a file.
bool value_files_redact(Policy *policy, const char *project, Error *error);
// Returns the value of this name, or NULL. A missing file or name is an error with code ENOENT.
char *value_file_read(const char *path, const char *name, Error *error);
