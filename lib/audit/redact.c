#include "lib/audit/redact.h"

#include <string.h>

void redact_append_mark(Buffer *clean, const Credential *credential) {
    const char *quote = credential->quote ? credential->quote : "";
    buffer_append_text(clean, quote);
    buffer_append_text(clean, REDACTED);
    buffer_append_text(clean, quote);
}

bool redact_append(Buffer *clean, const char *text, size_t size, size_t shown) {
    CredentialSearch search = {.text = text, .size = size};
    size_t done = 0;
    Credential found;
    while (credentials_next(&search, &found)) {
        if (found.start >= shown)
            break;
        buffer_append(clean, text + done, found.start - done);
        redact_append_mark(clean, &found);
        done = found.start + found.length;
    }
    if (done < shown)
        buffer_append(clean, text + done, shown - done);
    return done > 0;
}

char *redact_text(const char *text) {
    AUTO_BUFFER Buffer clean = {0};
    redact_append(&clean, text, strlen(text), strlen(text));
    return string_copy(buffer_text(&clean));
}

// What follows `option` on a command line: all of it for --password, and after the colon for curl's -u NAME:PASSWORD.
static void redact_option_value(const char *option, json_t *value) {
    const char *text = json_string_value(value);
    if (!option || !text)
        return;
    bool is_value_of_option = option[0] == '-' && !strchr(option, '=') && text[0] != '-';
    if (!is_value_of_option)
        return;
    bool is_user_option = strcmp(option, "-u") == 0 || strcmp(option, "--user") == 0;
    const char *colon = is_user_option ? strchr(text, ':') : NULL;
    if (!colon && !credentials_are_named(option, strlen(option)))
        return;
    AUTO_FREE char *clean = string_format("%.*s" REDACTED, colon ? (int)(colon + 1 - text) : 0, text);
    json_string_set(value, clean);
}

void redact_json(json_t *value) {
    if (json_is_string(value)) {
        AUTO_BUFFER Buffer clean = {0};
        size_t length = json_string_length(value);
        redact_append(&clean, json_string_value(value), length, length);
        json_string_setn(value, buffer_text(&clean), clean.length);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (i > 0)
            redact_option_value(json_string_value(json_array_get(value, i - 1)), json_array_get(value, i));
        redact_json(json_array_get(value, i));
    }
    for (void *each = json_object_iter(value); each; each = json_object_iter_next(value, each))
        redact_json(json_object_iter_value(each));
}

void redact_value(json_t *string, const char *secret) {
    AUTO_BUFFER Buffer clean = {0};
    const char *rest = json_string_value(string);
    for (const char *found = strstr(rest, secret); found; found = strstr(rest, secret)) {
        buffer_append(&clean, rest, (size_t)(found - rest));
        buffer_append_text(&clean, REDACTED);
        rest = found + strlen(secret);
    }
    buffer_append_text(&clean, rest);
    json_string_setn_nocheck(string, clean.data, clean.length);
}
