// The caller's policy: every layer found, read, merged in order, and held to the administrator's ceiling.
#pragma once

#include "cli/policy/policy_file.h"
#include "cli/secrets/registries.h"
#include "cli/ui/command.h"

#define AUTO_LOADED_POLICY AUTO(loaded_policy_free)
#define PROJECT_POLICY_NAME ".sandvault.json"

// --policy, --preset, and each flag that stands for a policy key. A new one is a row in cli/policy/flags.c.
extern const Option policy_options[];

typedef struct {
    const char *project;        // the real path of the project's root; NULL where nothing is shared in place
    const Arguments *arguments; // whichever of policy_options it has; may be NULL
    const char *preset;         // one more, before all others, such as an agent's; may be NULL
} PolicyRequest;

// Start one as `AUTO_LOADED_POLICY LoadedPolicy loaded = {0}`.
typedef struct {
    Policy policy;         // files.read and files.write hold real paths that existed a moment ago
    Policy ceiling;        // empty where the administrator has set none
    StringList files;      // each file that was read, in order
    StringList untrusted;  // those of them that could only tighten
    StringList warnings;   // for the person
    Registries registries; // the caller's, whose secrets are in the policy
    // Set when something was asked for above the ceiling. policy_load then fails, but all of the above is filled, so
    // the request can still be put to the supervisor, whose refusal is recorded.
    bool above_ceiling;
} LoadedPolicy;

bool policy_load(const PolicyRequest *request, LoadedPolicy *loaded, Error *error);
// What one file would give if it were trusted: the base, its presets and itself.
bool policy_load_alone(const PolicyFile *file, const char *project, LoadedPolicy *loaded, Error *error);
// Prints the warnings on standard error.
void policy_warn(const LoadedPolicy *loaded);
void loaded_policy_free(LoadedPolicy *loaded);

// Adds the flags of policy_options, other than --policy and --preset, in the order given.
bool policy_add_flags(Policy *policy, const Arguments *arguments, Error *error);
// Makes files.read and files.write real paths, and drops those that do not exist unless a flag named them. A link that
// the agent could have planted is an error. policy_load does this; do it again after adding paths of your own.
bool policy_resolve_shares(Policy *policy, const char *project, StringList *warnings, Error *error);
