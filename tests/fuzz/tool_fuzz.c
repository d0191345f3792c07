// A tool's entry, and its example as the input. Also a pattern on the first line, and a text to match after it.
#include <string.h>

#include "cli/tools/regex.h"
#include "cli/tools/schema.h"
#include "cli/tools/tool.h"
#include "tests/fuzz/fuzz.h"

static void try_pattern(const char *data, size_t size) {
    const char *end = memchr(data, '\n', size);
    if (!end)
        return;
    AUTO_BUFFER Buffer pattern = {0};
    buffer_append(&pattern, data, (size_t)(end - data));
    bool is_valid = regex_check(buffer_text(&pattern), &(Error){0});
    RegexLimit limit = regex_limit_new(10);
    RegexResult result = regex_search(buffer_text(&pattern), end + 1, size - pattern.length - 1, &limit);
    fuzz_require(is_valid || result == REGEX_NO_MATCH);
}

static void try_entry(const char *data, size_t size) {
    AUTO_SOURCE Source source = {0};
    AUTO_TOOL Tool tool = {0};
    AUTO_LIST StringList words = {0};
    Error error = {0};
    if (!source_parse("tool", data, size, &source, &error))
        return;
    Rule entry = {.text = "tool", .value = source.document, .layer = {LAYER_PROJECT, "/tool"}};
    if (!tool_read(&entry, "/nonexistent", &tool, &error))
        return;
    fuzz_require(schema_is_within(tool.input, tool.input));
    if (tool_build_command(&tool, tool.example, "/nonexistent", &words, &error))
        fuzz_require(strcmp(words.items[0], json_string_value(json_array_get(tool.command, 0))) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    try_pattern((const char *)data, size);
    try_entry((const char *)data, size);
    return 0;
}
