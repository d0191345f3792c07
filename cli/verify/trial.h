// `sandvault verify`: the same probe, run once as the caller and once in a real session, against the same decoys.
#pragma once

#include "cli/policy/load.h"

// Returns an array of {check, ok, detail, control, skipped}, or NULL if the probe could not be run. The session has
// the policy `loaded` without its secrets, and shares as `arguments` say.
json_t *trial_run(const Arguments *arguments, LoadedPolicy *loaded, Error *error);
