// Writing a JSON tree as TOML. A text, a number and a boolean are spelt as in JSON.
#include <string.h>

#include "cli/redact/fields.h"
#include "lib/base/text.h"

static void append_scalar(Buffer *text, const json_t *value) {
    AUTO_FREE char *written = json_dumps(value, JSON_ENCODE_ANY);
    // TOML forbids one control that JSON allows.
    for (const char *at = written ? written : "\"\""; *at; at++) {
        if (*at == '\x7f')
            buffer_append_text(text, "\\u007f");
        else
            buffer_append(text, at, 1);
    }
}

static void append_key(Buffer *text, const char *key) {
    if (key[0] && !key[strspn(key, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-")]) {
        buffer_append_text(text, key);
        return;
    }
    AUTO_JSON *quoted = json_from_text(key);
    append_scalar(text, quoted);
}

static void append_inline(Buffer *text, const json_t *value) {
    if (!json_is_array(value) && !json_is_object(value)) {
        append_scalar(text, value);
        return;
    }
    buffer_append_text(text, json_is_array(value) ? "[" : "{");
    for (size_t i = 0; i < json_array_size(value); i++) {
        buffer_append_text(text, i ? ", " : "");
        append_inline(text, json_array_get(value, i));
    }
    const char *separator = "";
    const char *key = NULL;
    const json_t *member = NULL;
    json_object_foreach((json_t *)value, key, member) {
        buffer_append_text(text, separator);
        append_key(text, key);
        buffer_append_text(text, " = ");
        append_inline(text, member);
        separator = ", ";
    }
    buffer_append_text(text, json_is_array(value) ? "]" : "}");
}

// A table's own values must come before any other heading.
static void append_table(Buffer *text, const char *heading, const json_t *table) {
    if (heading[0])
        text_append(text, "\n[%s]\n", heading);
    const char *key = NULL;
    const json_t *member = NULL;
    json_object_foreach((json_t *)table, key, member) {
        if (json_is_object(member))
            continue;
        append_key(text, key);
        buffer_append_text(text, " = ");
        append_inline(text, member);
        buffer_append_text(text, "\n");
    }
    json_object_foreach((json_t *)table, key, member) {
        if (!json_is_object(member))
            continue;
        AUTO_BUFFER Buffer inner = {0};
        text_append(&inner, "%s%s", heading, heading[0] ? "." : "");
        append_key(&inner, key);
        append_table(text, buffer_text(&inner), member);
    }
}

void toml_append(Buffer *text, const json_t *table) {
    append_table(text, "", table);
}
