// The policy of the current project, for commands that start no session. They work without the helper too.
#pragma once

#include "cli/policy/load.h"
#include "cli/project/project.h"

#define AUTO_CURRENT_POLICY AUTO(current_policy_free)

extern const Option current_policy_options[]; // -C

// Start one as `AUTO_CURRENT_POLICY CurrentPolicy current = {0}`.
typedef struct {
    Place place;
    ProjectList projects; // empty if the helper cannot be reached
    const char *project;  // NULL for the scratch project
    LoadedPolicy loaded;
} CurrentPolicy;

// Finds the project as a session would, from -C or the working directory.
bool current_policy_find(const Arguments *arguments, CurrentPolicy *current, Error *error);
// current_policy_find, then policy_load with the flags given. Prints the warnings.
bool current_policy_load(const Arguments *arguments, CurrentPolicy *current, Error *error);
void current_policy_free(CurrentPolicy *current);
