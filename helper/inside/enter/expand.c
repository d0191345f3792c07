// Expanding the variables in an agent's preset.
#include <stdlib.h>
#include <string.h>

#include "helper/inside/enter/enter.h"

enum { TAIL_LENGTH = 20 };

// `reference` is NAME or NAME|FORM. A variable that is not set is empty.
static void append_variable(Buffer *text, const char *reference) {
    size_t name_length = strcspn(reference, "|");
    AUTO_FREE char *name = string_format("%.*s", (int)name_length, reference);
    const char *form = reference + name_length;
    const char *value = getenv(name);
    if (!value)
        value = "";
    if (strcmp(form, "|quoted") == 0) {
        AUTO_JSON *string = json_from_text(value);
        AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY);
        buffer_append_text(text, quoted ? quoted : value);
        return;
    }
    if (strcmp(form, "|last20") == 0 && strlen(value) > TAIL_LENGTH)
        value += strlen(value) - TAIL_LENGTH;
    buffer_append_text(text, value);
}

static json_t *expand_text(const char *text) {
    AUTO_BUFFER Buffer expanded = {0};
    for (;;) {
        const char *start = strstr(text, "${");
        const char *end = start ? strchr(start, '}') : NULL;
        if (!end)
            break;
        AUTO_FREE char *reference = string_format("%.*s", (int)(end - start - 2), start + 2);
        buffer_append(&expanded, text, (size_t)(start - text));
        append_variable(&expanded, reference);
        text = end + 1;
    }
    buffer_append_text(&expanded, text);
    return json_from_text(buffer_text(&expanded));
}

static json_t *expand_array(const json_t *array) {
    json_t *expanded = json_array();
    for (size_t i = 0; i < json_array_size(array); i++)
        json_array_append_new(expanded, expand_variables(json_array_get(array, i)));
    return expanded;
}

static json_t *expand_object(const json_t *object) {
    json_t *expanded = json_object();
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)object, name, member) {
        AUTO_JSON *expanded_name = expand_text(name);
        json_object_set_new(expanded, json_string_value(expanded_name), expand_variables(member));
    }
    return expanded;
}

json_t *expand_variables(const json_t *value) {
    if (json_is_string(value))
        return expand_text(json_string_value(value));
    if (json_is_array(value))
        return expand_array(value);
    if (json_is_object(value))
        return expand_object(value);
    return json_deep_copy(value);
}
