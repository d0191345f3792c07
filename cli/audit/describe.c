#include "cli/audit/describe.h"

#include <string.h>

#include "lib/audit/event.h"
#include "lib/audit/fields.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

// The fields that count bytes.
static const char *const sizes[] = {"sent", "received", "peak_memory"};

// "HOST:PORT", or the host alone for a name look-up.
static char *describe_destination(const json_t *object) {
    const char *host = json_text_at(object, "host");
    json_int_t port = json_integer_at(object, "port");
    if (!port)
        return string_copy(host);
    bool is_ipv6 = strchr(host, ':') != NULL;
    return string_format(is_ipv6 ? "[%s]:%lld" : "%s:%lld", host, port);
}

static char *describe_number(const char *key, json_int_t number) {
    if (number >= 0 && text_ends_with(key, "_ms"))
        return units_format_duration((uint64_t)number);
    for (size_t i = 0; number >= 0 && i < COUNT_OF(sizes); i++)
        if (strcmp(key, sizes[i]) == 0)
            return units_format_size((uint64_t)number);
    return string_format("%lld", number);
}

char *describe_field(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    if (!value && strcmp(key, "destination") == 0)
        return describe_destination(object);
    // A denial's reason without its advice.
    if (!value && strcmp(key, "cause") == 0)
        return string_format("%.*s", (int)strcspn(json_text_at(object, "reason"), ";"), json_text_at(object, "reason"));
    if (!value || json_is_null(value))
        return string_copy("");
    if (json_is_string(value))
        return string_copy(json_string_value(value));
    if (json_is_boolean(value))
        return string_copy(json_is_true(value) ? "yes" : "no");
    if (json_is_integer(value))
        return describe_number(key, json_integer_value(value));
    if (!json_is_array(value))
        return audit_json_text(value);
    // Two arrays are shown word by word. Any other is counted.
    if (strcmp(key, "command") != 0 && strcmp(key, "enrolled") != 0)
        return string_format("%zu", json_array_size(value));
    AUTO_LIST StringList words = {0};
    for (size_t i = 0; i < json_array_size(value); i++)
        list_add(&words, json_is_string(json_array_get(value, i)) ? json_string_value(json_array_get(value, i)) : "");
    return text_quote_words(&words);
}

// One part of an event's wording, with its fields filled in. Nothing is appended if one of them is empty.
static void append_part(Buffer *line, const char *part, const json_t *record) {
    AUTO_BUFFER Buffer filled = {0};
    for (const char *open = strchr(part, '{'); open; open = strchr(part, '{')) {
        AUTO_FREE char *key = string_format("%.*s", (int)strcspn(open + 1, "}"), open + 1);
        AUTO_FREE char *value = describe_field(record, key);
        if (!value[0])
            return;
        text_append(&filled, "%.*s%s", (int)(open - part), part, value);
        part = strchr(open, '}') + 1;
    }
    text_append(line, "%s%s", buffer_text(&filled), part);
}

char *describe_record(const json_t *record) {
    AuditEvent event = audit_event_find(json_text_at(record, "event"));
    AUTO_LIST StringList parts = {0};
    list_split(&parts, audit_event_info(event)->wording, '|');
    AUTO_BUFFER Buffer line = {0};
    for (size_t i = 0; i < parts.count; i++)
        append_part(&line, parts.items[i], record);
    return string_copy(buffer_text(&line) + strspn(buffer_text(&line), " "));
}
