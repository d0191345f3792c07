// The caller's own git settings, as far as they make sense inside and hold no secret.
#pragma once

#include "cli/git/config.h"

// Reads the global configuration as git would for `repository`, which may be NULL. Appends the settings to carry over
// to `settings`, and the global ignore file's contents to `ignores`.
void git_read_user_config(const char *repository, Buffer *settings, Buffer *ignores);
// Whether an agent could have written the global configuration, a file that it may include, or a program
// that it has `git clone` run.
bool git_user_config_is_agents(Error *why);
