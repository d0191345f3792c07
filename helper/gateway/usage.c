#include "helper/gateway/usage.h"

#include <string.h>

#include "lib/base/json.h"
#include "lib/base/text.h"

#define KEY_START "\"usage"
#define SPACE " \t\r\n"

enum { MAX_OBJECT_BYTES = 8 << 10, MAX_KEY_BYTES = 64, MAX_CHARACTER_BYTES = 4 };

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

// `text` starts with "{". False if more bytes are needed.
static bool read_counts(TokenUsage *usage, const char *text, size_t size) {
    size_t length = size < MAX_OBJECT_BYTES ? size : MAX_OBJECT_BYTES;
    json_error_t failure;
    AUTO_JSON *report = json_loadb(text, length, JSON_DISABLE_EOF_CHECK, &failure);
    if (!report) {
        // An error within a character's width of the end may only mean that the rest has not come yet.
        bool failed_before_end = (size_t)failure.position + MAX_CHARACTER_BYTES < length;
        return failed_before_end || length == MAX_OBJECT_BYTES;
    }
    for (size_t i = 0; i < USAGE_FIELD_COUNT; i++) {
        json_int_t count = json_integer_at(report, field_names[i]);
        bool is_plausible = count > 0 && count <= UINT32_MAX;
        if (is_plausible && (uint64_t)count > usage->fields[i])
            usage->fields[i] = (uint64_t)count;
    }
    return true;
}

// `text` starts with KEY_START. A report is "usage": {...} or "usageMetadata": {...}. Inside a JSON string the closing
// quote would be escaped, so a model's prose is never taken for one. True once it is read, or is known to be none.
static bool read_report(TokenUsage *usage, const char *text, size_t size) {
    bool has_waited_enough = size > MAX_KEY_BYTES;
    size_t at = strlen(KEY_START);
    if (text_starts_with(text + at, "Metadata"))
        at += strlen("Metadata");
    for (const char *expected = "\":"; *expected; expected++) {
        // The key may only be cut short. A later quote shows that it is another key.
        if (text[at] != *expected)
            return has_waited_enough || memchr(text + at, '"', size - at);
        at++;
        at += strspn(text + at, SPACE);
    }
    if (text[at] != '{')
        return has_waited_enough || at < size;
    return read_counts(usage, text + at, size - at);
}

// A NUL follows the bytes. All of a download goes through this, and memchr is several times as fast as memmem.
static const char *find_key(const char *bytes, size_t size) {
    const char *end = bytes + size;
    for (const char *at = bytes; (at = memchr(at, KEY_START[0], (size_t)(end - at))); at++)
        if (at[1] == KEY_START[1] && strncmp(at, KEY_START, strlen(KEY_START)) == 0)
            return at;
    return NULL;
}

void token_usage_feed(TokenUsage *usage, const char *bytes, size_t size) {
    Buffer *window = &usage->window;
    buffer_append(window, bytes, size);
    size_t at = 0;
    for (;;) {
        const char *key = find_key(window->data + at, window->length - at);
        if (!key)
            break;
        at = (size_t)(key - window->data);
        if (!read_report(usage, key, window->length - at)) {
            buffer_consume(window, at);
            return;
        }
        at++;
    }
    // The last few bytes may be the start of a key.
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
