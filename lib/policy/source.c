#include "lib/policy/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/embedded.h"
#include "lib/base/encoding.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/policy/carry.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define ZERO_WIDTH_NO_BREAK_SPACE "\xef\xbb\xbf"
#define CURLY_QUOTE "\xe2\x80\x9c"

static size_t line_of(const Source *source, const char *position) {
    size_t line = 1;
    for (const char *at = buffer_text(&source->text); at < position; at++)
        line += *at == '\n';
    return line;
}

static bool refuse_at(const Source *source, const char *position, const char *cause, Error *error) {
    return error_set(error, "%s:%zu: %s", source->name, line_of(source, position), cause);
}

// The length of the string that starts here, with its quotes.
static size_t string_length(const char *quote) {
    size_t length = 1;
    while (quote[length] && quote[length] != '"' && quote[length] != '\n')
        length += quote[length] == '\\' && quote[length + 1] ? 2 : 1;
    return length + (quote[length] == '"');
}

// The length of the comment or no-break space that starts here, or 0. Such spaces come with pasted text.
static size_t filler_length(const char *at) {
    if (at[0] == '/' && at[1] == '/')
        return strcspn(at, "\n");
    if (at[0] == '/' && at[1] == '*') {
        const char *end = strstr(at + 2, "*/");
        return end ? (size_t)(end + 2 - at) : 0;
    }
    bool is_ascii = !(at[0] & 0x80);
    if (is_ascii)
        return 0;
    if (text_starts_with(at, NO_BREAK_SPACE))
        return strlen(NO_BREAK_SPACE);
    if (text_starts_with(at, ZERO_WIDTH_NO_BREAK_SPACE))
        return strlen(ZERO_WIDTH_NO_BREAK_SPACE);
    return 0;
}

// Returns the start of the next token, or the end of the text. Fillers on the way become spaces, and newlines stay.
static char *blank_until_token(char *at) {
    for (;;) {
        at += strspn(at, " \t\n");
        char *end = at + filler_length(at);
        if (end == at)
            return at;
        for (; at < end; at++)
            if (*at != '\n')
                *at = ' ';
    }
}

// Common mistakes, for which jansson's own message would not help. NULL if the token is none of them.
static const char *find_mistake(const char *token) {
    if (token[0] == '/' && token[1] == '*')
        return "this comment is never closed; end it with */";
    if (*token == '\'' || text_starts_with(token, CURLY_QUOTE))
        return "text needs straight double quotes, like \"this\"";
    if (*token == '`')
        return "a Markdown fence is not JSON; remove the lines with ```";
    return NULL;
}

// Overwrites comments and trailing commas with spaces. Everything else, valid or not, is left for jansson to judge.
static bool blank_extensions(Source *source, Error *error) {
    char *trailing_comma = NULL;
    char previous = '\0';
    int depth = 0;
    for (char *at = blank_until_token(source->text.data); *at; at = blank_until_token(at)) {
        const char *mistake = find_mistake(at);
        if (mistake)
            return refuse_at(source, at, mistake, error);
        bool opens = *at == '{' || *at == '[';
        bool closes = *at == '}' || *at == ']';
        depth += opens - closes;
        if (depth > SOURCE_MAX_DEPTH)
            return refuse_at(source, at, "nested deeper than the limit of 32 levels", error);
        if (closes && trailing_comma)
            *trailing_comma = ' ';
        bool is_comma_after_value = *at == ',' && !strchr("{[,:", previous);
        trailing_comma = is_comma_after_value ? at : NULL;
        previous = *at;
        at += *at == '"' ? string_length(at) : 1;
    }
    source->empty = !previous;
    return true;
}

static const char *suggest_fix(const json_error_t *failure) {
    switch (json_error_code(failure)) {
    case json_error_duplicate_key:
        return "; merge the two into one";
    case json_error_invalid_utf8:
        return "; save the file as UTF-8";
    case json_error_premature_end_of_input:
        return "; a closing bracket or quote is missing";
    default:
        return strstr(failure->text, "expected near '\"") ? "; is a comma missing before it?" : "";
    }
}

static bool decode(const char *bytes, size_t size, Source *source, Error *error) {
    Buffer *text = &source->text;
    bool decoded = encoding_decode(bytes, size, text, error);
    if (decoded)
        buffer_append_text(text, "\n");
    encoding_unify_line_ends(text);
    if (!decoded)
        return refuse_at(source, strchr(buffer_text(text), '\0'), error->message, error);
    return true;
}

bool source_parse(const char *name, const char *bytes, size_t size, Source *source, Error *error) {
    *source = (Source){.name = string_copy(name)};
    if (size > SOURCE_MAX_BYTES)
        return error_set(error, "%s is over the limit of %d bytes", name, SOURCE_MAX_BYTES);
    if (!decode(bytes, size, source, error))
        return false;
    if (!blank_extensions(source, error))
        return false;
    json_error_t failure;
    source->document = json_loads(source->empty ? "{}" : source->text.data, JSON_REJECT_DUPLICATES, &failure);
    if (!source->document)
        return error_set(error, "%s:%d: %s%s", name, failure.line, failure.text, suggest_fix(&failure));
    return true;
}

bool source_read(const char *path, Source *source, Error *error) {
    AUTO_BUFFER Buffer bytes = {0};
    if (!file_read(AT_FDCWD, path, SOURCE_MAX_BYTES, &bytes, error))
        return false;
    return source_parse(path, buffer_text(&bytes), bytes.length, source, error);
}

// The base, and the preset that every session has.
static struct {
    const char *name;
    Source source; // has no document once it has been taken
} read_ahead[] = {{SOURCE_BASE}, {CARRY_PRESET}};

void source_read_ahead(void) {
    for (size_t i = 0; i < COUNT_OF(read_ahead); i++) {
        Source source = {0};
        source_built_in(read_ahead[i].name, &source, &(Error){0});
        read_ahead[i].source = source;
    }
}

bool source_built_in(const char *name, Source *source, Error *error) {
    for (size_t i = 0; i < COUNT_OF(read_ahead); i++) {
        if (!read_ahead[i].source.document || strcmp(read_ahead[i].name, name) != 0)
            continue;
        *source = read_ahead[i].source;
        read_ahead[i].source = (Source){0};
        return true;
    }
    bool is_base = strcmp(name, SOURCE_BASE) == 0;
    AUTO_FREE char *path = string_format("%s/%s.json", is_base ? "policies" : SOURCE_PRESETS, name);
    AUTO_FREE char *title = string_format("%s%s", is_base ? "" : "preset ", name);
    const EmbeddedFile *file = embedded_find(path);
    if (file)
        return source_parse(title, file->text, file->size, source, error);
    error_set(error, "there is no built-in preset '%s'", name);
    error->code = ENOENT;
    return false;
}

// The place of an object's member, as a message spells it. `name` is the member's name in the text, with its quotes.
static char *place_of_member(const char *object_place, const char *name) {
    return string_format("%s%s%.*s", object_place, object_place[0] ? "." : "", (int)string_length(name) - 2, name + 1);
}

// jansson keeps no positions, so this walks the text, which is valid JSON by now. `place` names the value at `at`, as
// in "network.allow[2]". Sets `found` to the first value whose place starts `message`, and returns this value's end.
static const char *find_place(const char *at, const char *place, const char *message, const char **found) {
    bool is_named = place[0] && text_starts_with(message, place) && message[strlen(place)] == ':';
    if (is_named && !*found)
        *found = at;
    if (*at == '"')
        return at + string_length(at);
    if (*at != '{' && *at != '[')
        return at + strcspn(at, ",]}");
    bool is_object = *at == '{';
    at++;
    for (size_t index = 0;; index++) {
        at += strspn(at, " \t\n,");
        if (!*at)
            return at;
        if (*at == ']' || *at == '}')
            return at + 1;
        AUTO_FREE char *inner = is_object ? place_of_member(place, at) : string_format("%s[%zu]", place, index);
        if (is_object)
            at += string_length(at);
        at += strspn(at, " \t\n:");
        at = find_place(at, inner, message, found);
    }
}

bool source_locate(const Source *source, Error *error) {
    const char *text = buffer_text(&source->text);
    const char *start = text + strspn(text, " \t\n");
    const char *found = NULL;
    find_place(start, "", error->message, &found);
    return error_wrap(error, "%s:%zu", source->name, line_of(source, found ? found : start));
}

bool source_apply(const Source *source, Policy *policy, Layer layer, StringList *ignored, Error *error) {
    if (!policy_add_document(policy, source->document, layer, ignored, error))
        return source_locate(source, error);
    return true;
}

void source_free(Source *source) {
    free(source->name);
    buffer_free(&source->text);
    json_decref(source->document);
    *source = (Source){0};
}

bool policy_add_base(Policy *policy, Error *error) {
    AUTO_SOURCE Source base = {0};
    if (!source_built_in(SOURCE_BASE, &base, error))
        return false;
    return source_apply(&base, policy, (Layer){LAYER_BASE, base.name}, NULL, error);
}
