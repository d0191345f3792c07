// An event's own fields, made fit for the log.
#pragma once

#include "lib/base/json.h"

enum { AUDIT_LONGEST_FIELDS = 48 << 10 }; // as JSON text

// Compact ASCII JSON of an object: redacted, without the names that the recorder sets, and cut to size, in which case
// it has "truncated": true. Changes `fields`. Anything but an object counts as an empty one.
char *audit_fields_text(json_t *fields);
// Compact ASCII JSON of any value.
char *audit_json_text(const json_t *value);
