#include "cli/git/config.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

// A section's name is copied into each of its keys, so these two bound the memory.
enum { MAX_SECTION_BYTES = 1024, MAX_SETTINGS = 20000 };

typedef struct {
    const char *at;
    Buffer section;
} Parser;

// Takes one character. CRLF reads as LF, and so does the end of the text.
static char next(Parser *parser) {
    if (parser->at[0] == '\r' && parser->at[1] == '\n')
        parser->at++;
    if (*parser->at == '\0')
        return '\n';
    return *parser->at++;
}

static bool is_space(char character) {
    return character == ' ' || character == '\t' || character == '\r' || character == '\n';
}

static bool is_in_name(char character) {
    return isalnum((unsigned char)character) || character == '-';
}

static void append_lower(Buffer *text, char character) {
    buffer_append(text, &(char){(char)tolower((unsigned char)character)}, 1);
}

static bool read_subsection(Parser *parser, char character) {
    while (is_space(character) && character != '\n')
        character = next(parser);
    if (character != '"')
        return false;
    buffer_append_text(&parser->section, ".");
    for (character = next(parser); character != '"'; character = next(parser)) {
        if (character == '\\')
            character = next(parser);
        if (character == '\n')
            return false;
        buffer_append(&parser->section, &character, 1);
    }
    return next(parser) == ']';
}

static bool read_section(Parser *parser) {
    buffer_consume(&parser->section, parser->section.length);
    char character = next(parser);
    for (; is_in_name(character) || character == '.'; character = next(parser))
        append_lower(&parser->section, character);
    if (parser->section.length == 0)
        return false;
    if (character != ']' && !read_subsection(parser, character))
        return false;
    return parser->section.length <= MAX_SECTION_BYTES;
}

// Reads what follows a backslash. A line break there continues the value on the next line.
static bool read_escape(Parser *parser, Buffer *value) {
    static const char escaped[] = "tbn\\\"", meant[] = "\t\b\n\\\"";
    char character = next(parser);
    if (character == '\n')
        return true;
    const char *found = strchr(escaped, character);
    if (!found)
        return false;
    buffer_append(value, &meant[found - escaped], 1);
    return true;
}

static bool read_value(Parser *parser, Buffer *value) {
    bool quoted = false, in_comment = false;
    size_t kept = 0; // the length without unquoted spaces at the end
    for (char character = next(parser); character != '\n'; character = next(parser)) {
        in_comment |= !quoted && (character == ';' || character == '#');
        if (in_comment)
            continue;
        if (is_space(character) && !quoted) {
            if (value->length > 0)
                buffer_append(value, &character, 1);
            continue;
        }
        if (character == '"')
            quoted = !quoted;
        else if (character != '\\')
            buffer_append(value, &character, 1);
        else if (!read_escape(parser, value))
            return false;
        kept = value->length;
    }
    if (value->data)
        value->data[kept] = '\0';
    return !quoted;
}

static bool read_setting(Parser *parser, char character, GitSetting *setting) {
    AUTO_BUFFER Buffer key = {0};
    AUTO_BUFFER Buffer value = {0};
    text_append(&key, "%s.", buffer_text(&parser->section));
    for (; is_in_name(character); character = next(parser))
        append_lower(&key, character);
    while (character == ' ' || character == '\t')
        character = next(parser);
    if (parser->section.length == 0)
        return false;
    if (character != '=' && character != '\n')
        return false;
    if (character == '=' && !read_value(parser, &value))
        return false;
    setting->key = string_copy(buffer_text(&key));
    setting->value = character == '=' ? string_copy(buffer_text(&value)) : NULL;
    return true;
}

static bool read_all(Parser *parser, const char *text, GitConfig *config) {
    while (*parser->at) {
        GitSetting setting = {.start = (size_t)(parser->at - text)};
        char character = next(parser);
        if (character == '#' || character == ';') {
            parser->at += strcspn(parser->at, "\n");
        } else if (character == '[') {
            if (!read_section(parser))
                return false;
        } else if (!is_space(character)) {
            if (!isalpha((unsigned char)character) || config->count == MAX_SETTINGS)
                return false;
            if (!read_setting(parser, character, &setting))
                return false;
            setting.end = (size_t)(parser->at - text);
            if (config->count % 64 == 0)
                config->items = memory_resize(config->items, config->count + 64, sizeof setting);
            config->items[config->count++] = setting;
        }
    }
    return true;
}

bool git_config_parse(const Buffer *text, GitConfig *config) {
    const char *start = buffer_text(text);
    if (strlen(start) != text->length)
        return false;
    Parser parser = {.at = start};
    // Git skips a byte-order mark here too, and knows no other encoding.
    if (text_starts_with(start, BYTE_ORDER_MARK))
        parser.at += strlen(BYTE_ORDER_MARK);
    bool parsed = read_all(&parser, start, config);
    buffer_free(&parser.section);
    return parsed;
}

bool git_config_read(const char *repository, GitConfig *config) {
    AUTO_FREE char *path = string_format("%s/config", repository);
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(AT_FDCWD, path, GIT_CONFIG_MAX_BYTES, &text, &(Error){0}))
        return false;
    return git_config_parse(&text, config);
}

const char *git_config_get(const GitConfig *config, const char *key) {
    for (size_t i = config->count; i-- > 0;)
        if (strcmp(config->items[i].key, key) == 0)
            return config->items[i].value ? config->items[i].value : "true";
    return NULL;
}

void git_config_free(GitConfig *config) {
    for (size_t i = 0; i < config->count; i++) {
        free(config->items[i].key);
        free(config->items[i].value);
    }
    free(config->items);
    *config = (GitConfig){0};
}

static void append_quoted(Buffer *text, const char *bytes, size_t size) {
    buffer_append_text(text, "\"");
    for (size_t i = 0; i < size; i++) {
        if (strchr("\"\\\n", bytes[i]))
            buffer_append_text(text, "\\");
        buffer_append(text, bytes[i] == '\n' ? "n" : &bytes[i], 1);
    }
    buffer_append_text(text, "\"");
}

void git_config_append(Buffer *text, const char *key, const char *value) {
    const char *first = strchr(key, '.'), *last = strrchr(key, '.');
    text_append(text, "[%.*s%s", (int)(first - key), key, first == last ? "" : " ");
    if (first != last)
        append_quoted(text, first + 1, (size_t)(last - first - 1));
    text_append(text, "]\n\t%s%s", last + 1, value ? " = " : "");
    if (value)
        append_quoted(text, value, strlen(value));
    buffer_append_text(text, "\n");
}

void git_config_skip(const Buffer *text, const GitSetting *setting, size_t *at, Buffer *copy) {
    size_t start = setting->start;
    while (start > *at && strchr(" \t", text->data[start - 1]))
        start--;
    buffer_append(copy, text->data + *at, start - *at);
    // It may have stood on its section's line.
    if (start > 0 && text->data[start - 1] != '\n')
        buffer_append_text(copy, "\n");
    *at = setting->end;
}
