#include "helper/gateway/excerpt.h"

#include "lib/base/text.h"

char *excerpt_of_string(const char *bytes, size_t size) {
    if (size <= EXCERPT_STRING_BYTES)
        return string_format("%.*s", (int)size, bytes);
    size_t shown = text_fit(bytes, size, EXCERPT_STRING_BYTES);
    return string_format("%.*s[and %zu more bytes]", (int)shown, bytes, size - shown);
}

// NOLINTNEXTLINE(misc-no-recursion): body_json_parse limits the depth.
static void cut_strings(json_t *value) {
    if (json_is_string(value)) {
        AUTO_FREE char *shown = excerpt_of_string(json_string_value(value), json_string_length(value));
        json_string_set(value, shown);
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        cut_strings(json_array_get(value, i));
    for (void *member = json_object_iter(value); member; member = json_object_iter_next(value, member))
        cut_strings(json_object_iter_value(member));
}

char *excerpt_of_json(const json_t *value) {
    AUTO_JSON *copy = json_deep_copy(value);
    cut_strings(copy);
    char *text = json_dumps(copy, JSON_COMPACT | JSON_ENCODE_ANY);
    return text ? text : string_copy("");
}
