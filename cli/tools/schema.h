// The subset of JSON Schema that docs/tools.md lists.
#pragma once

#include <stdint.h>

#include "lib/base/json.h"

enum { SCHEMA_DEFAULT_MATCHING_MS = 1000 };

// A keyword outside the subset is an error, since ignoring it would let through what it forbids. `place` names the
// schema in a message.
bool schema_check(const json_t *schema, const char *place, Error *error);
// `schema` has passed schema_check. The error says where, and never quotes the value. It also fails once the patterns
// have taken `matching_ms` of processor time in all.
bool schema_validate_in_time(const json_t *schema, const json_t *value, const char *place, uint64_t matching_ms,
                             Error *error);
// The same, with SCHEMA_DEFAULT_MATCHING_MS.
bool schema_validate(const json_t *schema, const json_t *value, const char *place, Error *error);
// Whether `schema` is sure to refuse all that `other` refuses, and declares no further property.
bool schema_is_within(const json_t *schema, const json_t *other);
