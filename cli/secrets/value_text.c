#include "cli/secrets/value_text.h"

#include <errno.h>
#include <string.h>

#include "lib/base/encoding.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/trim.h"
#include "lib/dotenv/dotenv.h"
#include "lib/policy/keys.h"

// NULL unless the text is a JSON object.
static char *compact_object(const char *text) {
    AUTO_JSON *object = text[0] == '{' ? json_loads(text, 0, NULL) : NULL;
    return object ? json_dumps(object, JSON_COMPACT | JSON_ENSURE_ASCII) : NULL;
}

static bool check_output(const char *value, Error *error) {
    if (!value[0])
        return error_set(error, "it printed nothing");
    if (strpbrk(value, "\r\n"))
        return error_set(error, "it printed several lines; it must print the value alone, or one JSON object");
    return secret_check_value(value, error);
}

char *value_from_output(const Buffer *output, Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!encoding_decode(buffer_text(output), output->length, &text, &(Error){0})) {
        error_set(error, "what it printed is not text");
        return NULL;
    }
    AUTO_FREE char *trimmed = trim_both_ends(buffer_text(&text));
    AUTO_FREE char *compact = compact_object(trimmed);
    if (!check_output(compact ? compact : trimmed, error))
        return NULL;
    return compact ? TAKE(compact) : TAKE(trimmed);
}

// The only line of a file that is not named as a dotenv file, or NULL.
static char *find_only_line(const char *path, const char *text) {
    if (text_starts_with(path_name(path), ".env") || text_ends_with(path, ".env"))
        return NULL;
    AUTO_FREE char *line = trim_both_ends(text);
    if (!line[0] || line[0] == '#' || strpbrk(line, "\r\n"))
        return NULL;
    return TAKE(line);
}

// An assignment to another name must not be sent, whether it is dotenv's, a shell's or PowerShell's.
static bool could_be_assignment(const char *line) {
    size_t length = strcspn(line, "=");
    const char *sign = line + length;
    // A key in base64, such as "c2VjcmV0==", is none.
    if (!sign[strspn(sign, "=")])
        return false;
    // Nor is a URL, a query or a login, with a character before the sign that no name has.
    return strcspn(line, "/?&:+@") >= length || strcspn(line, " \t$") < length;
}

bool value_is_whole_file(const char *path, const char *text) {
    AUTO_FREE char *line = find_only_line(path, text);
    return line && !could_be_assignment(line);
}

// Follows a value that is just ${OTHER}.
static const DotenvEntry *follow_reference(const Dotenv *file, const DotenvEntry *entry) {
    const char *value = entry->value;
    if (entry->quote == '\'' || !text_starts_with(value, "${") || !text_ends_with(value, "}"))
        return entry;
    AUTO_FREE char *name = string_format("%.*s", (int)(strlen(value) - strlen("${}")), value + strlen("${"));
    const DotenvEntry *other = dotenv_find(file, name);
    return other ? other : entry;
}

// Readers of dotenv files disagree on these, so any reading of ours would be wrong for some app.
static bool needs_expanding(const DotenvEntry *entry) {
    if (entry->quote == '\'')
        return false;
    return strstr(entry->value, "${") || (entry->quote == '"' && strchr(entry->value, '\\'));
}

static char *find_assignment(const char *path, const char *text, const char *name, Error *error) {
    AUTO_DOTENV Dotenv file = {0};
    dotenv_parse(text, &file);
    const DotenvEntry *entry = dotenv_find(&file, name);
    if (entry)
        entry = follow_reference(&file, entry);
    if (!entry || !entry->value[0]) {
        AUTO_FREE char *line = entry ? NULL : find_only_line(path, text);
        if (line)
            error_set(error, "it has no value for %s; if its line with = is the value, write it as %s='LINE'", name,
                      name);
        else
            error_set(error, "it has no value for %s", name);
        error->code = ENOENT;
        return NULL;
    }
    if (needs_expanding(entry)) {
        error_set(error, "the value of %s has a ${...} or a backslash; write it out in full, in single quotes", name);
        return NULL;
    }
    return string_copy(entry->value);
}

char *value_from_file(const char *path, const char *text, const char *name, Error *error) {
    AUTO_FREE char *value =
        value_is_whole_file(path, text) ? trim_both_ends(text) : find_assignment(path, text, name, error);
    if (!value || !secret_check_value(value, error))
        return NULL;
    return TAKE(value);
}
