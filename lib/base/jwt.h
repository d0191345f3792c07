// JSON Web Tokens. The root helper never links this.
#pragma once

#include "lib/base/json.h"

// The object of its claims, or NULL if it is not a JWT. The signature is not checked, so the claims prove nothing.
json_t *jwt_read_claims(const char *token);
