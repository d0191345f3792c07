#include "lib/policy/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/embedded.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define CURLY_QUOTE "\xe2\x80\x9c"

static void append_character(Buffer *text, uint32_t character) {
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    buffer_append(text, &(unsigned char){leads[more] | character >> 6 * more}, 1);
    while (more-- > 0)
        buffer_append(text, &(unsigned char){0x80 | (character >> 6 * more & 0x3f)}, 1);
}

// Half a surrogate pair comes out as invalid UTF-8, which the parser then refuses.
static void decode_utf16(const unsigned char *bytes, size_t size, bool big_endian, Buffer *text) {
    for (size_t at = 0; at + 1 < size; at += 2) {
        uint32_t unit = (uint32_t)bytes[at + !big_endian] << 8 | bytes[at + big_endian];
        uint32_t next = at + 3 < size ? (uint32_t)bytes[at + 2 + !big_endian] << 8 | bytes[at + 2 + big_endian] : 0;
        if (unit >> 10 == 0x36 && next >> 10 == 0x37) {
            unit = 0x10000 + ((unit & 0x3ff) << 10 | (next & 0x3ff));
            at += 2;
        }
        append_character(text, unit);
    }
}

void source_decode(const char *bytes, size_t size, Buffer *text) {
    bool little_endian = size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || (bytes[0] && !bytes[1]));
    bool big_endian = size >= 2 && (memcmp(bytes, "\xfe\xff", 2) == 0 || (!bytes[0] && bytes[1]));
    if (little_endian || big_endian)
        decode_utf16((const unsigned char *)bytes, size, big_endian, text);
    else
        buffer_append(text, bytes, size);
    buffer_append_text(text, "\n");
    for (char *at = text->data; (at = strchr(at, '\r')); at++)
        *at = at[1] == '\n' ? ' ' : '\n';
}

static size_t line_of(const Source *source, const char *position) {
    size_t line = 1;
    for (const char *at = source->text.data; at < position; at++)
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

// The length of the comment or odd space that starts here, or 0.
static size_t filler_length(const char *at) {
    if (at[0] == '/' && at[1] == '/')
        return strcspn(at, "\n");
    const char *end = at[0] == '/' && at[1] == '*' ? strstr(at + 2, "*/") : NULL;
    if (end)
        return (size_t)(end + 2 - at);
    return !(at[0] & 0x80)                         ? 0
           : text_starts_with(at, BYTE_ORDER_MARK) ? 3
           : text_starts_with(at, NO_BREAK_SPACE)  ? 2
                                                   : 0;
}

// Blanks what jansson would not take. All else, valid or not, is left for it to judge.
static bool blank_extensions(Source *source, Error *error) {
    char *trailing_comma = NULL, previous = '\0';
    int depth = 0;
    for (char *at = source->text.data; *at;) {
        size_t filler = filler_length(at);
        for (; filler > 0; filler--, at++)
            *at = *at == '\n' ? '\n' : ' ';
        size_t spaces = strspn(at, " \t\n");
        at += spaces;
        if (spaces || !*at || filler_length(at))
            continue;
        if (at[0] == '/' && at[1] == '*')
            return refuse_at(source, at, "this comment is never closed; end it with */", error);
        if (*at == '\'' || text_starts_with(at, CURLY_QUOTE))
            return refuse_at(source, at, "text needs straight double quotes, like \"this\"", error);
        if (*at == '`')
            return refuse_at(source, at, "a Markdown fence is not JSON; remove the lines with ```", error);
        bool closes = *at == '}' || *at == ']';
        depth += (*at == '{' || *at == '[') - closes;
        if (depth > SOURCE_MAX_DEPTH)
            return refuse_at(source, at, "nested deeper than the limit of 32 levels", error);
        if (closes && trailing_comma)
            *trailing_comma = ' ';
        trailing_comma = *at == ',' && !strchr("{[,:", previous) ? at : NULL;
        previous = *at;
        at += *at == '"' ? string_length(at) : 1;
    }
    source->empty = !previous;
    return true;
}

bool source_parse(const char *name, const char *bytes, size_t size, Source *source, Error *error) {
    *source = (Source){.name = string_copy(name)};
    if (size > SOURCE_MAX_BYTES)
        return error_set(error, "%s is over the limit of %d bytes", name, SOURCE_MAX_BYTES);
    source_decode(bytes, size, &source->text);
    const char *text = buffer_text(&source->text);
    if (strlen(text) != source->text.length)
        return refuse_at(source, text + strlen(text), "a NUL byte; save the file as UTF-8 text", error);
    if (!blank_extensions(source, error))
        return false;
    json_error_t failure;
    source->document = json_loads(source->empty ? "{}" : text, JSON_REJECT_DUPLICATES, &failure);
    if (source->document)
        return true;
    enum json_error_code code = json_error_code(&failure);
    const char *fix = code == json_error_duplicate_key            ? "; merge the two into one"
                      : code == json_error_invalid_utf8           ? "; save the file as UTF-8"
                      : code == json_error_premature_end_of_input ? "; a closing bracket or quote is missing"
                      : strstr(failure.text, "expected near '\"") ? "; is a comma missing before it?"
                                                                  : "";
    return error_set(error, "%s:%d: %s%s", name, failure.line, failure.text, fix);
}

bool source_read(const char *path, Source *source, Error *error) {
    AUTO_BUFFER Buffer bytes = {0};
    return file_read(AT_FDCWD, path, SOURCE_MAX_BYTES, &bytes, error) &&
           source_parse(path, buffer_text(&bytes), bytes.length, source, error);
}

bool source_built_in(const char *name, Source *source, Error *error) {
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

// jansson keeps no positions. The text is valid JSON by now, so following its brackets finds a place again.
// Returns the end of the value at `at`, and sets `found` if the place of a value in it starts `message`.
static const char *find_place(const char *at, const char *place, const char *message, const char **found) {
    if (place[0] && text_starts_with(message, place) && message[strlen(place)] == ':' && !*found)
        *found = at;
    if (*at != '{' && *at != '[')
        return at + (*at == '"' ? string_length(at) : strcspn(at, ",]}"));
    bool in_object = *at++ == '{';
    for (size_t index = 0; !strchr("]}", *(at += strspn(at, " \t\n,"))); index++) {
        size_t length = in_object ? string_length(at) : 0;
        AUTO_FREE char *inner = in_object
                                    ? string_format("%s%s%.*s", place, place[0] ? "." : "", (int)length - 2, at + 1)
                                    : string_format("%s[%zu]", place, index);
        at = find_place(at + length + strspn(at + length, " \t\n:"), inner, message, found);
    }
    return at + (*at != '\0');
}

bool source_locate(const Source *source, Error *error) {
    const char *text = buffer_text(&source->text), *start = text + strspn(text, " \t\n"), *found = NULL;
    find_place(start, "", error->message, &found);
    return error_wrap(error, "%s:%zu", source->name, line_of(source, found ? found : start));
}

bool source_apply(const Source *source, Policy *policy, Layer layer, StringList *ignored, Error *error) {
    return policy_add_document(policy, source->document, layer, ignored, error) || source_locate(source, error);
}

void source_free(Source *source) {
    free(source->name);
    buffer_free(&source->text);
    json_decref(source->document);
    *source = (Source){0};
}

bool policy_add_base(Policy *policy, Error *error) {
    AUTO_SOURCE Source base = {0};
    return source_built_in(SOURCE_BASE, &base, error) &&
           source_apply(&base, policy, (Layer){LAYER_BASE, base.name}, NULL, error);
}
