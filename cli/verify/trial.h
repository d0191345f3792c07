// `sandvault verify`. Every check is made twice against decoys: with no sandvault, which is its control, and with it.
//
// There are two kinds. A wall (walls.h) is one attempt that the probe makes and judges, and all of those share one
// session. A scenario (scenario.h) runs sandvault's own commands, and is judged from outside.
#pragma once

#include "cli/policy/load.h"

// Returns an array of {check, ok, detail, control, skipped}, or NULL if nothing could be checked. It has the checks
// that the words of `arguments` name, or else all. The walls' session has the policy `loaded` without its secrets.
json_t *trial_run(const Arguments *arguments, LoadedPolicy *loaded, Error *error);
