// From a tool's command and an input to the words that are run. No shell reads them.
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/tools/schema.h"
#include "cli/tools/tool.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/symlinks.h"
#include "lib/policy/value.h"

static const char *word_at(const Tool *tool, size_t index) {
    return json_string_value(json_array_get(tool->command, index));
}

const char *tool_find_placeholder(const Tool *tool, const char *text, char **name) {
    for (const char *open = strchr(text, '{'); open; open = strchr(open + 1, '{')) {
        size_t length = strcspn(open + 1, "{}");
        bool is_closed = open[length + 1] == '}';
        bool is_shell_variable = open != text && open[-1] == '$';
        AUTO_FREE char *inner = string_format("%.*s", (int)length, open + 1);
        if (is_closed && !is_shell_variable && tool_property(tool, inner)) {
            *name = TAKE(inner);
            return open;
        }
    }
    return NULL;
}

// Whether the schema keeps a value from being arbitrary text.
static bool is_closed_set(const json_t *schema) {
    const char *type = json_text_at(schema, "type");
    return json_object_get(schema, "enum") || json_object_get(schema, "const") || strcmp(type, "integer") == 0;
}

// A misspelt placeholder, such as "{txet}", would otherwise reach the program as it stands.
static bool check_spelling(const Tool *tool, const char *word, Error *error) {
    bool looks_like_placeholder = word[0] == '{' && strlen(word) > 2 && text_ends_with(word, "}");
    if (!looks_like_placeholder)
        return true;
    AUTO_LIST StringList names = {0};
    const char *name = NULL;
    json_t *schema = NULL;
    json_object_foreach(json_object_get(tool->input, "properties"), name, schema) {
        list_adopt(&names, string_format("{%s}", name));
    }
    const char *nearest = text_nearest(word, &names);
    if (nearest)
        return error_set(error, "%s is not in input.properties; did you mean %s?", word, nearest);
    return true;
}

static bool check_word(const Tool *tool, size_t index, Error *error) {
    const char *word = word_at(tool, index);
    if (!word)
        return error_set(error, "must be text, in double quotes");
    AUTO_FREE char *name = NULL;
    const char *at = tool_find_placeholder(tool, word, &name);
    if (index == 0 && (word[0] != '/' || at))
        return error_set(error, "must be the program's absolute path, with no placeholder");
    if (!at)
        return check_spelling(tool, word, error);
    while (at) {
        bool is_in_option_name = word[0] == '-' && !memchr(word, '=', (size_t)(at - word));
        if (is_in_option_name && !is_closed_set(tool_property(tool, name)))
            return error_set(error, "%s lets a value choose the option; write --name={%s}, or two words", word, name);
        memory_release(&name);
        at = tool_find_placeholder(tool, at + 1, &name);
    }
    return true;
}

bool tool_check_command(const Tool *tool, Error *error) {
    if (json_array_size(tool->command) == 0)
        return error_set(error, "command: must name a program, by its absolute path");
    for (size_t i = 0; i < json_array_size(tool->command); i++)
        if (!check_word(tool, i, error))
            return error_wrap(error, "command[%zu]", i);
    return true;
}

// Only links in the project, or in a folder above it, are followed. Another, such as /proc/self/cwd, may lead to a
// different place inside the sandbox than it does here.
static bool is_in_or_above_project(const char *link, const struct stat *status, const void *project) {
    AUTO_FREE char *folder = string_copy(link);
    if (!path_go_up(folder))
        return false;
    return path_overlaps(folder, project);
}

static bool stays_inside(const char *project, const char *value) {
    AUTO_FREE char *path = value[0] == '/' ? string_copy(value) : string_format("%s/%s", project, value);
    AUTO_FREE char *refused_link = NULL;
    AUTO_FREE char *real = symlinks_resolve(path, is_in_or_above_project, project, &refused_link);
    return !refused_link && path_below(real, project);
}

static bool check_path(const json_t *value, const char *name, const char *project, Error *error) {
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!check_path(json_array_get(value, i), name, project, error))
            return false;
    if (!value || json_is_array(value) || json_is_null(value))
        return true;
    if (json_string_length(value) == 0 || json_string_length(value) >= PATH_MAX)
        return error_set(error, "input.%s must be a path", name);
    if (stays_inside(project, json_string_value(value)))
        return true;
    error_set(error, "input.%s leads outside the project; give a path inside it", name);
    error->code = EPERM;
    return false;
}

// The input's value, or the schema's default if that is missing or null. NULL if there is neither.
static const json_t *value_of(const Tool *tool, const json_t *input, const char *name) {
    const json_t *value = json_object_get(input, name);
    if (!value || json_is_null(value))
        value = json_object_get(tool_property(tool, name), "default");
    return json_is_null(value) ? NULL : value;
}

typedef struct {
    const Tool *tool;
    const json_t *input;
    bool past_options;   // "--" came before, and since then only values
    bool may_lack_value; // the last word is an option, and the one after it was left out
    size_t bytes;
    StringList *command;
} Builder;

// A whole number is written with no fraction or exponent, however the JSON spelt it.
static char *spell_value(const json_t *value) {
    double real = json_real_value(value);
    bool is_whole = json_is_real(value) && real > -9e18 && real < 9e18 && real == (double)(long long)real;
    return is_whole ? string_format("%lld", (long long)real) : value_describe(value);
}

static bool append_value(const Builder *builder, const char *name, const json_t *value, Buffer *word, Error *error) {
    AUTO_FREE char *text = spell_value(value);
    if (strlen(text) > TOOL_MAX_VALUE_BYTES)
        return error_set(error, "input.%s is over the limit of %d bytes", name, TOOL_MAX_VALUE_BYTES);
    bool looks_like_option = text[0] == '-' && word->length == 0;
    if (looks_like_option && tool_takes_path(builder->tool, name))
        buffer_append_text(word, "./");
    else if (looks_like_option && !builder->past_options)
        return error_set(error, "input.%s starts with a dash, so the program would take it for an option", name);
    buffer_append_text(word, text);
    return true;
}

static bool add_word(Builder *builder, const char *word, Error *error) {
    list_add(builder->command, word);
    builder->may_lack_value = false;
    builder->bytes += strlen(word) + 1;
    if (builder->command->count > TOOL_MAX_ARGUMENTS || builder->bytes > TOOL_MAX_COMMAND_BYTES)
        return error_set(error, "the input makes a command of over %d words or %d bytes", TOOL_MAX_ARGUMENTS,
                         TOOL_MAX_COMMAND_BYTES);
    return true;
}

static bool add_each(Builder *builder, const char *name, const json_t *values, Error *error) {
    for (size_t i = 0; i < json_array_size(values); i++) {
        AUTO_BUFFER Buffer word = {0};
        if (!append_value(builder, name, json_array_get(values, i), &word, error))
            return false;
        if (!add_word(builder, buffer_text(&word), error))
            return false;
    }
    return true;
}

// In `-e {pattern} -- {file}` with no pattern, -e would take the "--" for its value, and the options would not end.
static void leave_out(Builder *builder, const char *written) {
    const char *last = builder->command->items[builder->command->count - 1];
    bool follows_bare_option = last[0] == '-' && !strchr(last, '=') && !builder->past_options;
    if (follows_bare_option && written[0] != '-')
        builder->may_lack_value = true;
}

// Adds what one word of the manifest's command stands for. That is nothing if one of its placeholders has no value, and
// a word for each item if the whole word is the placeholder of a list.
static bool fill_word(Builder *builder, const char *written, Error *error) {
    AUTO_FREE char *name = NULL;
    const char *at = tool_find_placeholder(builder->tool, written, &name);
    if (!at) {
        builder->past_options = strcmp(written, "--") == 0 && !builder->may_lack_value;
        return add_word(builder, written, error);
    }
    AUTO_BUFFER Buffer word = {0};
    const char *rest = written;
    while (at) {
        buffer_append(&word, rest, (size_t)(at - rest));
        rest = at + strlen(name) + strlen("{}");
        const json_t *value = value_of(builder->tool, builder->input, name);
        bool is_lone_list = json_is_array(value) && at == written && !*rest;
        if (!value || (is_lone_list && json_array_size(value) == 0)) {
            leave_out(builder, written);
            return true;
        }
        if (is_lone_list)
            return add_each(builder, name, value, error);
        if (!append_value(builder, name, value, &word, error))
            return false;
        if (word.length == 0 && rest[0] == '-' && !builder->past_options)
            return error_set(error, "an empty value would turn %s into an option", written);
        memory_release(&name);
        at = tool_find_placeholder(builder->tool, rest, &name);
    }
    buffer_append_text(&word, rest);
    return add_word(builder, buffer_text(&word), error);
}

bool tool_build_command(const Tool *tool, const json_t *input, const char *project, StringList *command, Error *error) {
    if (!json_is_object(input))
        return error_set(error, "the input must be a JSON object, in { }");
    if (!schema_validate(tool->input, input, "input", error))
        return false;
    for (size_t i = 0; i < json_array_size(tool->paths); i++) {
        const char *name = json_string_value(json_array_get(tool->paths, i));
        if (!check_path(value_of(tool, input, name), name, project, error))
            return false;
    }
    Builder builder = {.tool = tool, .input = input, .command = command};
    for (size_t i = 0; i < json_array_size(tool->command); i++)
        if (!fill_word(&builder, word_at(tool, i), error))
            return false;
    return true;
}
