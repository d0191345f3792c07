#include "lib/policy/carry.h"

#include <string.h>

static const char *const formats[CARRY_FORMATS] = {
    [CARRY_LINES] = "lines",
    [CARRY_INI] = "ini",
    [CARRY_YARNRC] = "yarnrc",
    [CARRY_PROPERTIES] = "properties",
    [CARRY_JSON] = "json",
    [CARRY_TOML] = "toml",
    [CARRY_YAML] = "yaml",
    [CARRY_XML] = "xml",
    [CARRY_GIT] = "git",
    [CARRY_FILES] = "files",
    [CARRY_CONVERSATIONS] = "conversations",
};

// CARRY_FORMATS if there is none of that name.
static CarryFormat find_format(const char *name) {
    CarryFormat format = 0;
    while (format < CARRY_FORMATS && strcmp(formats[format], name) != 0)
        format++;
    return format;
}

CarryFormat carry_format(const json_t *entry) {
    const char *name = json_text_at(entry, "format");
    return name[0] ? find_format(name) : CARRY_FILES;
}

static void add_words(StringList *words, const json_t *value) {
    if (json_is_string(value))
        list_split(words, json_string_value(value), ' ');
    for (size_t i = 0; i < json_array_size(value); i++)
        add_words(words, json_array_get(value, i));
}

void carry_add_words(StringList *words, const json_t *entry, const char *member) {
    add_words(words, json_object_get(entry, member));
}

static bool check_words(const json_t *value, Error *error) {
    bool is_valid = json_is_string(value) || json_is_array(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        is_valid &= json_is_string(json_array_get(value, i));
    if (!is_valid)
        return error_set(error, "must be a text, or a list of texts in [ ]");
    return true;
}

static bool check_path(const json_t *value, Error *error) {
    const char *path = json_string_value(value);
    if (!path || !path[0] || strchr("/~", path[0]) || strstr(path, "..") || strcmp(path, ".") == 0)
        return error_set(error, "must name something in the home, such as \".tool/settings.json\"");
    return true;
}

static bool check_paths(const json_t *value, Error *error) {
    if (!json_is_array(value))
        return check_path(value, error);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!check_path(json_array_get(value, i), error))
            return false;
    return true;
}

static bool check_format(const json_t *value, Error *error) {
    if (json_is_string(value) && find_format(json_string_value(value)) != CARRY_FORMATS)
        return true;
    AUTO_FREE char *listed = list_join(&(StringList){(char **)formats, CARRY_FORMATS}, ", ");
    return error_set(error, "must be one of %s", listed);
}

static bool check_moves(const json_t *value, Error *error) {
    if (!json_is_object(value))
        return error_set(error, "must be an object, such as {\"TOOL_HOME\": \".tool\"}");
    const char *variable = NULL;
    const json_t *path = NULL;
    json_object_foreach((json_t *)value, variable, path) {
        if (!json_is_string(path) || (json_string_length(path) > 0 && !check_path(path, error)))
            return error_set(error, "%s: must be the part of the path that this variable replaces", variable);
    }
    return true;
}

static bool check_switch(const json_t *value, Error *error) {
    if (!json_is_boolean(value))
        return error_set(error, "must be true or false");
    return true;
}

static const struct {
    const char *name;
    bool (*check)(const json_t *value, Error *error);
} members[] = {
    {"path", check_paths},     {"moved_by", check_moves}, {"format", check_format},   {"keep", check_words},
    {"harmless", check_words}, {"drop", check_words},     {"files", check_words},     {"commands", check_words},
    {"merge", check_switch},   {"project", check_words},  {"variables", check_words}, {"never", check_words},
    {"broker", check_words},
};

static bool check_member(const char *name, const json_t *value, Error *error) {
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (strcmp(members[i].name, name) == 0)
            return members[i].check(value, error);
    AUTO_LIST StringList known = {0};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        list_add(&known, members[i].name);
    AUTO_FREE char *listed = list_join(&known, ", ");
    return error_set(error, "unknown key; the keys here are %s", listed);
}

bool carry_check(const char *name, const json_t *value, Error *error) {
    if (json_is_false(value))
        return true;
    if (!json_is_object(value))
        return error_set(error, "must be an object, in { }, or false to carry nothing");
    const char *member = NULL;
    const json_t *each = NULL;
    json_object_foreach((json_t *)value, member, each) {
        if (!check_member(member, each, error))
            return error_wrap(error, "%s", member);
    }
    return true;
}
