// Reads a request's body as JSON. Its depth is limited, since those who judge or show it descend by recursion.
#pragma once

#include "lib/base/json.h"

enum { BODY_JSON_MAX_DEPTH = 64 };

// NULL, with the reason, unless it is one object or array in which no object has a key twice.
json_t *body_json_parse(const Buffer *body, Error *error);
