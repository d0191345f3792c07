// Settings with a name and a value on each line: npm's and Go's, pip's and Mercurial's, Yarn 1's, and Java's
// properties.
#include <string.h>

#include "cli/redact/fields.h"
#include "lib/base/text.h"

#define BLANKS " \t"

enum { MAX_SECTION_LENGTH = 1024 };

typedef struct {
    const char *signs;     // any of these ends a name
    const char *separator; // what is written after one
    const char *comments;  // any of these starts one
    bool has_trailing_comments;
    bool continues_by_indent, continues_by_backslash;
} Syntax;

static const Syntax syntaxes[] = {
    [CARRY_LINES] = {"=", "=", "#;", .has_trailing_comments = true},
    [CARRY_INI] = {"=:", " = ", "#;%", .continues_by_indent = true},
    [CARRY_YARNRC] = {BLANKS, " ", "#", .has_trailing_comments = true},
    [CARRY_PROPERTIES] = {"=:" BLANKS, "=", "#!", .continues_by_backslash = true},
};

static char *copy_trimmed(const char *start, size_t length) {
    while (length > 0 && strchr(BLANKS "\n", start[length - 1]))
        length--;
    return string_format("%.*s", (int)length, start);
}

// To the end of the setting's last line. `text` is the whole file.
static size_t measure_setting(const Syntax *syntax, const char *text, const char *start) {
    size_t own_indent = 0;
    while (start - own_indent > text && *(start - own_indent - 1) != '\n')
        own_indent++;
    size_t length = strcspn(start, "\n");
    while (start[length] == '\n') {
        const char *next = start + length + 1;
        size_t indent = strspn(next, BLANKS);
        bool is_indented = indent > own_indent && next[indent] && next[indent] != '\n';
        bool is_escaped = length > 0 && start[length - 1] == '\\';
        bool continues = (syntax->continues_by_indent && is_indented) || (syntax->continues_by_backslash && is_escaped);
        if (!continues)
            break;
        length += 1 + strcspn(next, "\n");
    }
    return length;
}

// An indented comment among a value's lines is a comment too.
static char *without_comments(const Syntax *syntax, const char *value) {
    AUTO_BUFFER Buffer kept = {0};
    for (const char *at = value; *at; at++) {
        bool starts_line =
            *at == '\n' && at[1 + strspn(at + 1, BLANKS)] && strchr("#;", at[1 + strspn(at + 1, BLANKS)]);
        bool trails = syntax->has_trailing_comments && strchr(BLANKS, *at) && at[1] && strchr(syntax->comments, at[1]);
        if (trails || (starts_line && syntax->continues_by_indent))
            at += strcspn(at + 1, "\n");
        else
            buffer_append(&kept, at, 1);
    }
    return copy_trimmed(buffer_text(&kept), kept.length);
}

// Mercurial has names such as "default:pushurl", where pip would end the name at the colon.
static size_t measure_name(const Syntax *syntax, const char *setting) {
    size_t to_sign = strcspn(setting, syntax->signs);
    if (!syntax->continues_by_indent || setting[to_sign] != ':' || strchr(BLANKS, setting[to_sign + 1]))
        return to_sign;
    size_t to_equals = strcspn(setting, "=/\n");
    return setting[to_equals] == '=' ? to_equals : to_sign;
}

// Returns the line to write, or NULL.
static char *filter_setting(const Syntax *syntax, const char *section, const char *setting, FieldFilter *filter) {
    size_t length = measure_name(syntax, setting);
    if (!setting[length] || memchr(setting, '\n', length))
        return NULL;
    AUTO_FREE char *written = copy_trimmed(setting, length);
    const char *rest = setting + length + strspn(setting + length, BLANKS);
    if (*rest && strchr(syntax->signs, *rest))
        rest++;
    AUTO_FREE char *value = without_comments(syntax, rest + strspn(rest, BLANKS));
    // Yarn quotes some names, and npm ends those of lists with [].
    const char *bare = written + strspn(written, "\"");
    size_t bare_length = strcspn(bare, "\"[");
    if (bare[bare_length + strspn(bare + bare_length, "\"[]")])
        return NULL;
    AUTO_FREE char *name = string_format("%s%s%.*s", section, section[0] ? "." : "", (int)bare_length, bare);
    AUTO_FREE char *kept = field_filter_value(filter, name, value);
    if (!kept)
        return NULL;
    return string_format("%s%s%s\n", written, syntax->separator, kept);
}

void filter_lines(CarryFormat format, const char *text, FieldFilter *filter, Buffer *kept) {
    const Syntax *syntax = &syntaxes[format];
    AUTO_FREE char *section = string_copy("");
    bool has_heading = true;
    for (const char *at = text + strspn(text, BLANKS "\n"); *at; at += strspn(at, BLANKS "\n")) {
        if (*at == '[') {
            size_t length = strcspn(at + 1, "]\n");
            memory_release(&section);
            section = string_format("%.*s", length < MAX_SECTION_LENGTH ? (int)length : MAX_SECTION_LENGTH, at + 1);
            has_heading = false;
        }
        if (*at == '[' || strchr(syntax->comments, *at)) {
            at += strcspn(at, "\n");
            continue;
        }
        size_t length = measure_setting(syntax, text, at);
        AUTO_FREE char *setting = copy_trimmed(at, length);
        AUTO_FREE char *line = filter_setting(syntax, section, setting, filter);
        at += length;
        if (!line)
            continue;
        if (!has_heading)
            text_append(kept, "[%s]\n", section);
        has_heading = true;
        buffer_append_text(kept, line);
    }
}
