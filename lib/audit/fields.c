#include "lib/audit/fields.h"

#include <stdlib.h>
#include <string.h>

#include "lib/audit/redact.h"

enum { DEEPEST = 6, SHORTEST_CUT = 16 };

static const char *const reserved[] = {"sequence", "time",    "event",    "session", "uid",
                                       "user",     "project", "reported", "hash"};

char *audit_json_text(const json_t *value) {
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
    return text ? text : string_copy("null");
}

// Keeps `most` bytes of each string, and that many items of each array. A NUL ends a string.
static void cut(json_t *value, size_t most, unsigned depth, bool *changed) {
    const char *text = json_string_value(value);
    if (text && strnlen(text, most) < json_string_length(value)) {
        size_t length = strnlen(text, most);
        while ((text[length] & 0xc0) == 0x80)
            length--;
        AUTO_FREE char *shorter = string_format("%.*s...", (int)length, text);
        *changed |= json_string_set(value, shorter) == 0;
    }
    while (json_array_size(value) > (depth < DEEPEST ? most : 0))
        *changed |= json_array_remove(value, json_array_size(value) - 1) == 0;
    if (depth >= DEEPEST && json_object_size(value))
        *changed |= json_object_clear(value) == 0;
    for (size_t i = 0; i < json_array_size(value); i++)
        cut(json_array_get(value, i), most, depth + 1, changed);
    for (void *each = json_object_iter(value); each; each = json_object_iter_next(value, each))
        cut(json_object_iter_value(each), most, depth + 1, changed);
}

char *audit_fields_text(json_t *fields) {
    if (!json_is_object(fields))
        return string_copy("{}");
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        json_object_del(fields, reserved[i]);
    // Before cutting, which could leave too little of a token to know it by.
    redact_json(fields);
    for (size_t most = AUDIT_LONGEST_FIELDS / 2; most >= SHORTEST_CUT; most /= 2) {
        bool changed = false;
        cut(fields, most, 0, &changed);
        if (changed)
            json_object_set_new(fields, "truncated", json_true());
        AUTO_FREE char *text = audit_json_text(fields);
        if (strlen(text) <= AUDIT_LONGEST_FIELDS)
            return TAKE(text);
    }
    return string_copy("{\"truncated\":true}");
}
