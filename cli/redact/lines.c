// Settings with a name and a value on each line: npm's and Go's, pip's and Mercurial's, Yarn 1's, and Java's
// properties.
#include <stdlib.h>
#include <string.h>

#include "cli/redact/fields.h"
#include "lib/base/text.h"
#include "lib/base/trim.h"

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
    return trim_end(buffer_text(&kept), kept.length);
}

// Mercurial has names such as "default:pushurl", where pip would end the name at the colon.
static size_t measure_name(const Syntax *syntax, const char *setting) {
    size_t to_sign = strcspn(setting, syntax->signs);
    if (!syntax->continues_by_indent || setting[to_sign] != ':' || strchr(BLANKS, setting[to_sign + 1]))
        return to_sign;
    size_t to_equals = strcspn(setting, "=/\n");
    return setting[to_equals] == '=' ? to_equals : to_sign;
}

typedef struct {
    const char *section;
    bool starts_section; // it is the first after a heading
    char *written;       // its name, as it stands in the file
    char *name;          // with its section, and without quotes
    char *value;
} Line;

typedef void LineVisitor(const Line *line, void *context);

static void line_free(Line *line) {
    free(line->written);
    free(line->name);
    free(line->value);
}

// False if the text is no setting.
static bool split_setting(const Syntax *syntax, const char *setting, Line *line) {
    size_t length = measure_name(syntax, setting);
    if (!setting[length] || memchr(setting, '\n', length))
        return false;
    line->written = trim_end(setting, length);
    const char *rest = setting + length + strspn(setting + length, BLANKS);
    if (*rest && strchr(syntax->signs, *rest))
        rest++;
    line->value = without_comments(syntax, rest + strspn(rest, BLANKS));
    // Yarn quotes some names, and npm ends those of lists with [].
    const char *bare = line->written + strspn(line->written, "\"");
    size_t bare_length = strcspn(bare, "\"[");
    if (bare[bare_length + strspn(bare + bare_length, "\"[]")])
        return false;
    line->name = string_format("%s%s%.*s", line->section, line->section[0] ? "." : "", (int)bare_length, bare);
    return true;
}

static void visit_lines(const Syntax *syntax, const char *text, LineVisitor *visit, void *context) {
    AUTO_FREE char *section = string_copy("");
    bool starts_section = false;
    for (const char *at = text + strspn(text, BLANKS "\n"); *at; at += strspn(at, BLANKS "\n")) {
        if (*at == '[') {
            size_t length = strcspn(at + 1, "]\n");
            memory_release(&section);
            section = string_format("%.*s", length < MAX_SECTION_LENGTH ? (int)length : MAX_SECTION_LENGTH, at + 1);
            starts_section = true;
        }
        if (*at == '[' || strchr(syntax->comments, *at)) {
            at += strcspn(at, "\n");
            continue;
        }
        size_t length = measure_setting(syntax, text, at);
        AUTO_FREE char *setting = trim_end(at, length);
        at += length;
        AUTO(line_free) Line line = {.section = section, .starts_section = starts_section};
        if (!split_setting(syntax, setting, &line))
            continue;
        visit(&line, context);
        starts_section = false;
    }
}

typedef struct {
    const Syntax *syntax;
    FieldFilter *filter;
    Buffer *kept;
    bool needs_heading; // a section's is written only once something of it is kept
} Copy;

static void copy_line(const Line *line, void *context) {
    Copy *copy = context;
    if (line->starts_section)
        copy->needs_heading = true;
    AUTO_FREE char *value = field_filter_value(copy->filter, line->name, line->value);
    if (!value)
        return;
    if (copy->needs_heading)
        text_append(copy->kept, "[%s]\n", line->section);
    copy->needs_heading = false;
    text_append(copy->kept, "%s%s%s\n", line->written, copy->syntax->separator, value);
}

void filter_lines(CarryFormat format, const char *text, FieldFilter *filter, Buffer *kept) {
    const Syntax *syntax = &syntaxes[format];
    visit_lines(syntax, text, copy_line, &(Copy){.syntax = syntax, .filter = filter, .kept = kept});
}

static void store_line(const Line *line, void *settings) {
    json_object_set_new_nocheck(settings, line->name, json_from_text(line->value));
}

json_t *lines_parse(CarryFormat format, const char *text) {
    json_t *settings = json_object();
    visit_lines(&syntaxes[format], text, store_line, settings);
    return settings;
}
