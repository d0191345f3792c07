// When a secret's value says that it expires: a JWT by its "exp", and a JSON object by its "Expiration".
#pragma once

#include <stdbool.h>
#include <stdint.h>

// In milliseconds since 1970. False if the value does not say.
bool value_find_expiry(const char *value, int64_t *expiry);
