#include "helper/gateway/usage.h"

#include <string.h>

#include "lib/base/json.h"
#include "lib/base/text.h"

#define KEY_START "\"usage"
#define SPACE " \t\r\n"

enum { LONGEST_OBJECT = 8 << 10, LONGEST_KEY = 64 };

static const char *const field_names[USAGE_FIELD_COUNT] = {
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
    "prompt_tokens",
    "completion_tokens",
    "promptTokenCount",
    "candidatesTokenCount",
    "thoughtsTokenCount",
    "toolUsePromptTokenCount",
};

// `text` starts with KEY_START. Inside a JSON string the closing quote would be escaped, so a model's prose is never
// taken for a report. False if more bytes are needed.
static bool read_report(TokenUsage *usage, const char *text, size_t size) {
    size_t at = strlen(KEY_START);
    at += text_starts_with(text + at, "Metadata") ? strlen("Metadata") : 0;
    for (const char *mark = "\":"; *mark; mark++) {
        if (text[at] != *mark)
            return size > LONGEST_KEY || memchr(text + at, '"', size - at);
        at += 1 + strspn(text + at + 1, SPACE);
    }
    if (text[at] != '{')
        return at < size || size > LONGEST_KEY;
    size_t length = size - at < LONGEST_OBJECT ? size - at : LONGEST_OBJECT;
    json_error_t failure;
    AUTO_JSON *report = json_loadb(text + at, length, JSON_DISABLE_EOF_CHECK, &failure);
    for (size_t i = 0; i < USAGE_FIELD_COUNT; i++) {
        json_int_t count = json_integer_at(report, field_names[i]);
        if (count > 0 && count <= UINT32_MAX && (uint64_t)count > usage->fields[i])
            usage->fields[i] = (uint64_t)count;
    }
    // An error within a character's width of the end may only mean that the rest has not come yet.
    return report || length == LONGEST_OBJECT || (size_t)failure.position + 4 < length;
}

void token_usage_feed(TokenUsage *usage, const char *bytes, size_t size) {
    Buffer *window = &usage->window;
    buffer_append(window, bytes, size);
    const char *end = window->data + window->length;
    for (const char *at = window->data; (at = memmem(at, (size_t)(end - at), KEY_START, strlen(KEY_START))); at++) {
        if (!read_report(usage, at, (size_t)(end - at))) {
            buffer_consume(window, (size_t)(at - window->data));
            return;
        }
    }
    if (window->length > strlen(KEY_START))
        buffer_consume(window, window->length - strlen(KEY_START));
}

uint64_t token_usage_total(const TokenUsage *usage) {
    uint64_t total = 0;
    for (size_t i = 0; i < USAGE_FIELD_COUNT; i++)
        total += usage->fields[i];
    return total;
}

void token_usage_free(TokenUsage *usage) {
    buffer_free(&usage->window);
}
