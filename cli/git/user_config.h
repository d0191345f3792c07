// The caller's own git settings, as far as they make sense inside and hold no secret.
#pragma once

#include "cli/git/config.h"
#include "cli/redact/fields.h"

// Start one with its first two fields. Whoever does so frees its buffers.
typedef struct {
    const char *repository; // may be NULL
    FieldFilter *filter;    // says which settings are carried, and brings the files that they name
    Buffer settings;
    Buffer ignores, attributes; // the contents of the global files
    StringList for_outside;     // KEY=VALUE for the settings that say how to sign and how to run ssh
    StringList authorities;     // the files that http.sslCAInfo names
} UserConfig;

// Reads the global configuration as git would for the repository.
void git_read_user_config(UserConfig *config);
// Whether this key of the settings in `file` includes another file, for that repository.
bool git_key_includes(const char *repository, const char *key, const char *file);
// Adds the settings of a further file, and of those that it includes.
void git_read_included_config(UserConfig *config, const char *file);
// Whether an agent could have written the global configuration, a file that it may include, or a program
// that it has `git clone` run.
bool git_user_config_is_agents(Error *why);
// The same for the files alone, for a caller that checks each program as it runs it.
bool git_user_config_files_are_agents(Error *why);
