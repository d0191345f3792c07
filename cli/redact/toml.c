// TOML 1.1, as far as settings need it, to and from a JSON tree. A date becomes a text. It accepts some files that the
// tool itself would refuse, such as one that defines a table twice.
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/redact/fields.h"
#include "lib/base/text.h"

#define BARE_KEY "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

typedef struct {
    const char *text, *at;
    Error *error;
} Parser;

static bool expected(const Parser *parser, const char *what) {
    size_t line = 1;
    for (const char *at = parser->text; at < parser->at; at++)
        line += *at == '\n';
    return error_set(parser->error, "line %zu: expected %s", line, what);
}

static void skip_blanks(Parser *parser) {
    parser->at += strspn(parser->at, " \t");
}

// Comments and line ends too.
static void skip_space(Parser *parser) {
    for (parser->at += strspn(parser->at, " \t\r\n"); *parser->at == '#'; parser->at += strspn(parser->at, " \t\r\n"))
        parser->at += strcspn(parser->at, "\n");
}

static bool take(Parser *parser, const char *word) {
    if (!text_starts_with(parser->at, word))
        return false;
    parser->at += strlen(word);
    return true;
}

// JSON has the same escapes, with a pair of them for a character past U+FFFF. So jansson turns one into UTF-8.
static bool read_code_point(Parser *parser, size_t digits, Buffer *text) {
    AUTO_FREE char *hex = string_format("%.*s", (int)digits, parser->at);
    if (strspn(hex, "0123456789abcdefABCDEF") != digits)
        return expected(parser, "hexadecimal digits");
    unsigned long code = strtoul(hex, NULL, 16);
    unsigned long above = code - 0x10000;
    AUTO_FREE char *escape =
        code > 0xffff ? string_format("\"\\u%04lx\\u%04lx\"", 0xd800 + (above >> 10), 0xdc00 + (above & 0x3ff))
                      : string_format("\"\\u%04lx\"", code);
    AUTO_JSON *character = code <= 0x10ffff ? json_loads(escape, JSON_DECODE_ANY, NULL) : NULL;
    if (!character)
        return expected(parser, "a character's number");
    buffer_append_text(text, json_string_value(character));
    parser->at += digits;
    return true;
}

// After a backslash.
static bool read_escape(Parser *parser, bool is_multiline, Buffer *text) {
    static const char letters[] = "btnfre\"\\";
    static const char meanings[] = "\b\t\n\f\r\033\"\\";
    const char *letter = *parser->at ? strchr(letters, *parser->at) : NULL;
    if (letter) {
        buffer_append(text, &meanings[letter - letters], 1);
        parser->at++;
        return true;
    }
    if (take(parser, "x"))
        return read_code_point(parser, 2, text);
    if (take(parser, "u"))
        return read_code_point(parser, 4, text);
    if (take(parser, "U"))
        return read_code_point(parser, 8, text);
    size_t space = strspn(parser->at, " \t\r\n");
    if (!is_multiline || space == 0)
        return expected(parser, "an escape");
    parser->at += space;
    return true;
}

static bool read_string(Parser *parser, Buffer *text) {
    char quote = *parser->at;
    const char triple[] = {quote, quote, quote, '\0'};
    bool is_multiline = take(parser, triple);
    if (is_multiline)
        take(parser, "\n");
    else
        parser->at++;
    const char *closing = is_multiline ? triple : triple + 2;
    // Of four or five quotes, the last three close the string.
    while (!text_starts_with(parser->at, closing) || (is_multiline && parser->at[3] == quote)) {
        if (!*parser->at || (*parser->at == '\n' && !is_multiline))
            return expected(parser, "a closing quote");
        if (quote != '"' || !take(parser, "\\"))
            buffer_append(text, parser->at++, 1);
        else if (!read_escape(parser, is_multiline, text))
            return false;
    }
    parser->at += strlen(closing);
    return true;
}

// Adds each part of a dotted key.
static bool read_key(Parser *parser, StringList *parts) {
    do {
        skip_blanks(parser);
        AUTO_BUFFER Buffer part = {0};
        size_t length = strspn(parser->at, BARE_KEY);
        bool is_quoted = *parser->at == '"' || *parser->at == '\'';
        if ((length == 0 && !is_quoted) || parts->count == SETTINGS_MAX_DEPTH)
            return expected(parser, "a key");
        buffer_append(&part, parser->at, length);
        parser->at += length;
        if (is_quoted && !read_string(parser, &part))
            return false;
        list_add(parts, buffer_text(&part));
        skip_blanks(parser);
    } while (take(parser, "."));
    return true;
}

// The table that the first `count` parts lead to, made if need be. Of an array of tables it is the last. NULL if a
// value is in the way.
static json_t *find_table(json_t *table, const StringList *parts, size_t count) {
    for (size_t i = 0; i < count && i < parts->count && table; i++) {
        if (!json_object_get(table, parts->items[i]))
            json_object_set_new(table, parts->items[i], json_object());
        json_t *next = json_object_get(table, parts->items[i]);
        if (json_is_array(next))
            next = json_array_get(next, json_array_size(next) - 1);
        table = json_is_object(next) ? next : NULL;
    }
    return table;
}

static json_t *read_number(const char *word) {
    AUTO_BUFFER Buffer digits = {0};
    for (const char *at = word; *at; at++)
        buffer_append(&digits, at, *at != '_');
    const char *text = buffer_text(&digits);
    int base = text_starts_with(text, "0x")   ? 16
               : text_starts_with(text, "0o") ? 8
               : text_starts_with(text, "0b") ? 2
                                              : 10;
    char *end = NULL;
    errno = 0;
    long long integer = strtoll(base == 10 ? text : text + 2, &end, base);
    if (!*end && errno == 0)
        return json_integer(integer);
    double real = strtod(text, &end);
    return *end ? NULL : json_real(real);
}

static json_t *read_bare_value(Parser *parser) {
    size_t length = strspn(parser->at, BARE_KEY "+.:");
    // A blank may part a date from its time.
    if (length == strlen("1970-01-01") && parser->at[length] == ' ' && isdigit((unsigned char)parser->at[length + 1]))
        length += 1 + strspn(parser->at + length + 1, BARE_KEY "+.:");
    AUTO_FREE char *word = string_format("%.*s", (int)length, parser->at);
    json_t *value = NULL;
    if (strcmp(word, "true") == 0 || strcmp(word, "false") == 0)
        value = json_boolean(word[0] == 't');
    else if (length > 0)
        value = read_number(word);
    if (!value && isdigit((unsigned char)word[0]))
        value = json_string(word);
    if (!value)
        expected(parser, "a value");
    parser->at += length;
    return value;
}

static bool read_assignment(Parser *parser, json_t *table, size_t depth);
static json_t *read_value(Parser *parser, size_t depth);

// Reads the items of an array or an inline table, after its opening bracket.
static bool read_items(Parser *parser, json_t *container, const char *closing, size_t depth) {
    for (skip_space(parser); !take(parser, closing); skip_space(parser)) {
        if (json_is_object(container) && !read_assignment(parser, container, depth))
            return false;
        if (json_is_array(container) && json_array_append_new(container, read_value(parser, depth)) != 0)
            return false;
        skip_space(parser);
        if (!take(parser, ",") && !text_starts_with(parser->at, closing))
            return expected(parser, "a comma");
    }
    return true;
}

static json_t *read_value(Parser *parser, size_t depth) {
    if (depth > SETTINGS_MAX_DEPTH) {
        expected(parser, "less nesting");
        return NULL;
    }
    if (*parser->at == '"' || *parser->at == '\'') {
        AUTO_BUFFER Buffer text = {0};
        return read_string(parser, &text) ? json_from_text(buffer_text(&text)) : NULL;
    }
    bool is_array = take(parser, "[");
    if (!is_array && !take(parser, "{"))
        return read_bare_value(parser);
    AUTO_JSON *container = is_array ? json_array() : json_object();
    return read_items(parser, container, is_array ? "]" : "}", depth + 1) ? TAKE(container) : NULL;
}

static bool read_assignment(Parser *parser, json_t *table, size_t depth) {
    AUTO_LIST StringList key = {0};
    if (!read_key(parser, &key))
        return false;
    if (!take(parser, "="))
        return expected(parser, "an equals sign");
    skip_blanks(parser);
    AUTO_JSON *value = read_value(parser, depth + key.count);
    if (!value)
        return false;
    if (json_object_set(find_table(table, &key, key.count - 1), key.items[key.count - 1], value) != 0)
        return expected(parser, "a key that names no other value");
    return true;
}

// After its first bracket. Returns the table that the next assignments go to, or NULL.
static json_t *read_heading(Parser *parser, json_t *top) {
    bool is_array = take(parser, "[");
    AUTO_LIST StringList key = {0};
    if (!read_key(parser, &key))
        return NULL;
    if (is_array) {
        json_t *parent = find_table(top, &key, key.count - 1);
        const char *last = key.items[key.count - 1];
        if (!json_object_get(parent, last))
            json_object_set_new(parent, last, json_array());
        json_array_append_new(json_object_get(parent, last), json_object());
    }
    json_t *table = take(parser, is_array ? "]]" : "]") ? find_table(top, &key, key.count) : NULL;
    if (!table)
        expected(parser, "a table's name");
    return table;
}

json_t *toml_parse(const char *text, Error *error) {
    Parser parser = {.text = text, .at = text, .error = error};
    AUTO_JSON *top = json_object();
    json_t *table = top;
    for (skip_space(&parser); *parser.at; skip_space(&parser)) {
        if (take(&parser, "["))
            table = read_heading(&parser, top);
        else if (!read_assignment(&parser, table, 0))
            return NULL;
        if (!table)
            return NULL;
        skip_blanks(&parser);
        if (*parser.at && !strchr("#\r\n", *parser.at)) {
            expected(&parser, "the end of the line");
            return NULL;
        }
    }
    return TAKE(top);
}
