// What sandvault adds to jansson. The root helper never links this.
#pragma once

#include <jansson.h>

#include "lib/base/list.h"

#define AUTO_JSON json_auto_t

// A JSON string from any bytes, such as a file name: what is not UTF-8 becomes U+FFFD.
json_t *json_from_bytes(const char *bytes, size_t size);
json_t *json_from_text(const char *text);
json_t *json_from_list(const StringList *list);
// A member of an object that may be hostile or NULL: "", 0 or false unless it is there and of that type.
const char *json_text_at(const json_t *object, const char *key);
json_int_t json_integer_at(const json_t *object, const char *key);
bool json_is_true_at(const json_t *object, const char *key);
