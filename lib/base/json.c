#include "lib/base/json.h"

#include <string.h>

#include "lib/base/text.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

json_t *json_from_bytes(const char *bytes, size_t size) {
    AUTO_BUFFER Buffer valid = {0};
    for (size_t at = 0; at < size;) {
        size_t length = text_decode(bytes + at, size - at, &(uint32_t){0});
        if (length == 0)
            buffer_append_text(&valid, REPLACEMENT_CHARACTER);
        else
            buffer_append(&valid, bytes + at, length);
        at += length ? length : 1;
    }
    return json_stringn(buffer_text(&valid), valid.length);
}

json_t *json_from_text(const char *text) {
    return json_from_bytes(text, strlen(text));
}

json_t *json_from_list(const StringList *list) {
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_from_text(list->items[i]));
    return array;
}

const char *json_text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

json_int_t json_integer_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

bool json_is_true_at(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}
