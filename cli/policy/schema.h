// The JSON Schema of a policy file, for editors, drawn from the table of keys.
#pragma once

#include "lib/base/json.h"

json_t *policy_schema(void);
