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
        AUTO_FREE char *inner = string_format("%.*s", (int)length, open + 1);
        if (open[length + 1] == '}' && (open == text || open[-1] != '$') && tool_property(tool, inner)) {
            *name = TAKE(inner);
            return open;
        }
    }
    return NULL;
}

static bool is_closed_set(const json_t *schema) {
    const char *type = json_text_at(schema, "type");
    return json_object_get(schema, "enum") || json_object_get(schema, "const") || strcmp(type, "integer") == 0;
}

// "{txet}" would otherwise reach the program as it stands.
static bool check_spelling(const Tool *tool, const char *word, Error *error) {
    AUTO_LIST StringList names = {0};
    const char *name = NULL;
    json_t *schema = NULL;
    json_object_foreach(json_object_get(tool->input, "properties"), name, schema) {
        list_adopt(&names, string_format("{%s}", name));
    }
    const char *nearest =
        word[0] == '{' && strlen(word) > 2 && text_ends_with(word, "}") ? text_nearest(word, &names) : NULL;
    return !nearest || error_set(error, "%s is not in input.properties; did you mean %s?", word, nearest);
}

static bool check_word(const Tool *tool, size_t index, Error *error) {
    const char *word = word_at(tool, index);
    if (!word)
        return error_set(error, "must be text, in double quotes");
    AUTO_FREE char *name = NULL;
    const char *at = tool_find_placeholder(tool, word, &name);
    if (index == 0)
        return (word[0] == '/' && !at) || error_set(error, "must be the program's absolute path, with no placeholder");
    if (!at)
        return check_spelling(tool, word, error);
    for (; at; at = tool_find_placeholder(tool, at + 1, &name)) {
        AUTO_FREE char *found = TAKE(name);
        if (word[0] == '-' && !memchr(word, '=', (size_t)(at - word)) && !is_closed_set(tool_property(tool, found)))
            return error_set(error, "%s lets a value choose the option; write --name={%s}, or two words", word, found);
    }
    return true;
}

bool tool_check_command(const Tool *tool, Error *error) {
    for (size_t i = 0; i < json_array_size(tool->command); i++)
        if (!check_word(tool, i, error))
            return error_wrap(error, "command[%zu]", i);
    return json_array_size(tool->command) || error_set(error, "command: must name a program, by its absolute path");
}

// A link elsewhere, such as /proc/self/cwd, may lead to another place inside the sandbox than it does here.
static bool is_on_the_way(const char *link, const struct stat *status, const void *project) {
    AUTO_FREE char *folder = string_copy(link);
    return path_go_up(folder) && path_overlaps(folder, project);
}

static bool stays_inside(const char *project, const char *value) {
    AUTO_FREE char *path = value[0] == '/' ? string_copy(value) : string_format("%s/%s", project, value), *link = NULL;
    AUTO_FREE char *real = symlinks_resolve(path, is_on_the_way, project, &link);
    return !link && path_below(real, project);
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

// NULL for one that is left out, or null, and has no default.
static const json_t *value_of(const Tool *tool, const json_t *input, const char *name) {
    const json_t *value = json_object_get(input, name);
    value = value && !json_is_null(value) ? value : json_object_get(tool_property(tool, name), "default");
    return json_is_null(value) ? NULL : value;
}

typedef struct {
    const Tool *tool;
    const json_t *input;
    bool past_options;   // "--" came before, and since then only values
    bool may_lack_value; // the last word is an option, and the one after it was left out
    size_t bytes;
    StringList *command;
} Building;

static bool append_value(const Building *building, const char *name, const json_t *value, Buffer *word, Error *error) {
    double real = json_real_value(value);
    bool whole = json_is_real(value) && real > -9e18 && real < 9e18 && real == (double)(long long)real;
    AUTO_FREE char *text = whole ? string_format("%lld", (long long)real) : value_describe(value);
    if (strlen(text) > TOOL_MAX_VALUE_BYTES)
        return error_set(error, "input.%s is over the limit of %d bytes", name, TOOL_MAX_VALUE_BYTES);
    if (text[0] == '-' && !word->length && tool_takes_path(building->tool, name))
        buffer_append_text(word, "./");
    else if (text[0] == '-' && !word->length && !building->past_options)
        return error_set(error, "input.%s starts with a dash, so the program would take it for an option", name);
    buffer_append_text(word, text);
    return true;
}

static bool add_word(Building *building, const Buffer *word, Error *error) {
    list_add(building->command, buffer_text(word));
    building->may_lack_value = false;
    building->bytes += word->length + 1;
    return (building->command->count <= TOOL_MAX_ARGUMENTS && building->bytes <= TOOL_MAX_COMMAND_BYTES) ||
           error_set(error, "the input makes a command of over %d words or %d bytes", TOOL_MAX_ARGUMENTS,
                     TOOL_MAX_COMMAND_BYTES);
}

static bool add_each(Building *building, const char *name, const json_t *values, Error *error) {
    for (size_t i = 0; i < json_array_size(values); i++) {
        AUTO_BUFFER Buffer word = {0};
        if (!append_value(building, name, json_array_get(values, i), &word, error) || !add_word(building, &word, error))
            return false;
    }
    return true;
}

// In `-e {pattern} -- {file}` with no pattern, -e would take the "--" for its value.
static bool leave_out(Building *building, const char *pattern) {
    const char *last = building->command->items[building->command->count - 1];
    building->may_lack_value |= pattern[0] != '-' && last[0] == '-' && !strchr(last, '=') && !building->past_options;
    return true;
}

// A word that has a placeholder with no value is left out.
static bool fill_word(Building *building, const char *pattern, Error *error) {
    AUTO_BUFFER Buffer word = {0};
    for (const char *rest = pattern;;) {
        AUTO_FREE char *name = NULL;
        const char *at = tool_find_placeholder(building->tool, rest, &name);
        if (rest != pattern && !word.length && rest[0] == '-' && !building->past_options)
            return error_set(error, "an empty value would turn %s into an option", pattern);
        buffer_append(&word, rest, at ? (size_t)(at - rest) : strlen(rest));
        if (!at) {
            if (rest == pattern)
                building->past_options = strcmp(pattern, "--") == 0 && !building->may_lack_value;
            return add_word(building, &word, error);
        }
        const json_t *value = value_of(building->tool, building->input, name);
        rest = at + strlen(name) + 2;
        if (!value || (json_is_array(value) && at == pattern && !*rest))
            return json_array_size(value) ? add_each(building, name, value, error) : leave_out(building, pattern);
        if (!append_value(building, name, value, &word, error))
            return false;
    }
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
    Building building = {tool, input, .command = command};
    for (size_t i = 0; i < json_array_size(tool->command); i++)
        if (!fill_word(&building, word_at(tool, i), error))
            return false;
    return true;
}
