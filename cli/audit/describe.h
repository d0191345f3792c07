// Records in words. What these return is not yet escaped.
#pragma once

#include "lib/base/json.h"

// What happened, on one line, without the fields that every record has.
char *describe_record(const json_t *record);
// One field as a person would write it: sizes and times with units, a command as for a shell. "" if it is absent.
char *describe_field(const json_t *object, const char *key);
