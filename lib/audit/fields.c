#include "lib/audit/fields.h"

#include <stdlib.h>
#include <string.h>

#include "lib/audit/redact.h"
#include "lib/base/text.h"

enum { MAX_DEPTH = 6, SHORTEST_CUT = 16 };

static const char *const reserved[] = {"sequence", "time",    "event",    "session", "uid",
                                       "user",     "project", "reported", "hash"};

char *audit_json_text(const json_t *value) {
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
    return text ? text : string_copy("null");
}

// Keeps `limit` bytes, and no part of a character. A NUL also ends the string. Returns whether it changed.
static bool cut_string(json_t *string, size_t limit) {
    const char *text = json_string_value(string);
    size_t length = strnlen(text, limit);
    if (length == json_string_length(string))
        return false;
    length = text_fit(text, json_string_length(string), length);
    AUTO_FREE char *shorter = string_format("%.*s...", (int)length, text);
    return json_string_set(string, shorter) == 0;
}

// Keeps `limit` bytes of each string and that many items of each array, and empties whatever is nested too deeply.
static void cut(json_t *value, size_t limit, unsigned depth, bool *changed) {
    if (json_is_string(value)) {
        if (cut_string(value, limit))
            *changed = true;
        return;
    }
    size_t items = depth < MAX_DEPTH ? limit : 0;
    while (json_array_size(value) > items) {
        json_array_remove(value, json_array_size(value) - 1);
        *changed = true;
    }
    if (depth >= MAX_DEPTH && json_object_size(value) > 0) {
        json_object_clear(value);
        *changed = true;
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        cut(json_array_get(value, i), limit, depth + 1, changed);
    for (void *each = json_object_iter(value); each; each = json_object_iter_next(value, each))
        cut(json_object_iter_value(each), limit, depth + 1, changed);
}

char *audit_fields_text(json_t *fields) {
    if (!json_is_object(fields))
        return string_copy("{}");
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        json_object_del(fields, reserved[i]);
    // Before cutting, which could leave too little of a token to know it by.
    redact_json(fields);
    for (size_t limit = AUDIT_LONGEST_FIELDS / 2; limit >= SHORTEST_CUT; limit /= 2) {
        bool changed = false;
        cut(fields, limit, 0, &changed);
        if (changed)
            json_object_set_new(fields, "truncated", json_true());
        AUTO_FREE char *text = audit_json_text(fields);
        if (strlen(text) <= AUDIT_LONGEST_FIELDS)
            return TAKE(text);
    }
    return string_copy("{\"truncated\":true}");
}
