// Shortens a request's body for a question to the person. Only long strings are cut, and each by itself, so that
// padding cannot push anything else out of sight.
#pragma once

#include "lib/base/json.h"

enum { EXCERPT_STRING_BYTES = 200 };

// All of it, or its start and how much is left out.
char *excerpt_of_string(const char *bytes, size_t size);
// On one line, with every member. The value must have come from body_json_parse.
char *excerpt_of_json(const json_t *value);
