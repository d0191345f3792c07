#include <stdlib.h>
#include <string.h>

#include "helper/inside/enter/enter.h"

enum { TAIL_LENGTH = 20 };

static void append_variable(Buffer *text, const char *reference) {
    AUTO_FREE char *name = string_format("%.*s", (int)strcspn(reference, "|"), reference);
    const char *value = getenv(name), *form = reference + strlen(name);
    value = value ? value : "";
    AUTO_JSON *string = json_from_text(value);
    AUTO_FREE char *quoted = strcmp(form, "|quoted") == 0 ? json_dumps(string, JSON_ENCODE_ANY) : NULL;
    if (strcmp(form, "|last20") == 0 && strlen(value) > TAIL_LENGTH)
        value += strlen(value) - TAIL_LENGTH;
    buffer_append_text(text, quoted ? quoted : value);
}

static json_t *fill_text(const char *text) {
    AUTO_BUFFER Buffer filled = {0};
    for (const char *start = NULL, *end = NULL; (start = strstr(text, "${")) && (end = strchr(start, '}'));) {
        AUTO_FREE char *reference = string_format("%.*s", (int)(end - start - 2), start + 2);
        buffer_append(&filled, text, (size_t)(start - text));
        append_variable(&filled, reference);
        text = end + 1;
    }
    buffer_append_text(&filled, text);
    return json_from_text(buffer_text(&filled));
}

json_t *template_fill(const json_t *value) {
    if (json_is_string(value))
        return fill_text(json_string_value(value));
    if (!json_is_object(value) && !json_is_array(value))
        return json_deep_copy(value);
    json_t *filled = json_is_object(value) ? json_object() : json_array(), *member = NULL;
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(filled, template_fill(json_array_get(value, i)));
    const char *name = NULL;
    json_object_foreach((json_t *)value, name, member) {
        AUTO_JSON *filled_name = fill_text(name);
        json_object_set_new(filled, json_string_value(filled_name), template_fill(member));
    }
    return filled;
}
