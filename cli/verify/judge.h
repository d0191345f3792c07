// Compares the probe's two runs, and gives a row for each check.
#pragma once

#include "lib/base/json.h"

// `outside` and `inside` are what the probe printed. `waived` has CHECK=REASON for what the policy allows on purpose.
json_t *judge_attempts(json_t *outside, const json_t *inside, const StringList *waived);
