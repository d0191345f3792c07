#include "lib/policy/agent.h"

#include <string.h>

#include "lib/policy/keys.h"
#include "lib/policy/login.h"

typedef bool MemberCheck(const json_t *value, Error *error);

static bool check_program(const json_t *value, Error *error) {
    const char *name = json_string_value(value);
    if (!name || !name[0] || strchr(name, '/'))
        return error_set(error, "must be a program's name, with no folder; \"folders\" says where to look");
    return true;
}

bool agent_check_words(const json_t *value, Error *error) {
    bool is_valid = json_is_array(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        is_valid &= json_is_string(json_array_get(value, i));
    if (!is_valid)
        return error_set(error, "must be a list of texts, in [ ]");
    return true;
}

bool agent_check_home_path(const char *path, Error *error) {
    bool is_relative = path && path[0] && !strchr("/~", path[0]);
    if (!is_relative || strstr(path, ".."))
        return error_set(error, "must name a file in the home, such as \".tool/settings.json\"");
    return true;
}

static bool check_object(const json_t *value, Error *error) {
    if (!json_is_object(value))
        return error_set(error, "must be an object, in { }");
    return true;
}

static bool check_file(const json_t *value, Error *error) {
    return agent_check_home_path(json_string_value(value), error);
}

static bool check_settings(const json_t *value, Error *error) {
    if (!check_object(value, error))
        return false;
    const char *path = NULL;
    json_t *object = NULL;
    json_object_foreach((json_t *)value, path, object) {
        if (!agent_check_home_path(path, error))
            return error_wrap(error, "%s", path);
        if (!check_object(object, error))
            return error_wrap(error, "%s", path);
    }
    return true;
}

static bool check_case(const json_t *value, Error *error) {
    if (!check_object(value, error))
        return false;
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)value, name, member) {
        if (strcmp(name, "arguments") != 0 && strcmp(name, "settings") != 0)
            return error_set(error, "%s: unknown key; the keys here are arguments, settings", name);
        if (!agent_check(name, member, error))
            return error_wrap(error, "%s", name);
    }
    return true;
}

// "when" holds a case under the name of each variable that selects one.
static bool check_cases(const json_t *value, Error *error) {
    if (!check_object(value, error))
        return false;
    const char *variable = NULL;
    json_t *each = NULL;
    json_object_foreach((json_t *)value, variable, each) {
        if (!key_check_variable(variable, each, error))
            return error_wrap(error, "%s", variable);
        if (!check_case(each, error))
            return error_wrap(error, "%s", variable);
    }
    return true;
}

static bool check_login(const json_t *value, Error *error) {
    return login_rules_read(value, &(LoginRules){0}, error);
}

static const struct {
    const char *name;
    MemberCheck *check;
} members[] = {
    {"program", check_program},   {"folders", agent_check_words},     {"install", agent_check_words},
    {"instructions", check_file}, {"arguments", agent_check_words},   {"settings", check_settings},
    {"when", check_cases},        {"subcommands", agent_check_words}, {"login", check_login},
};

bool agent_check(const char *name, const json_t *value, Error *error) {
    AUTO_LIST StringList known = {0};
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        if (strcmp(members[i].name, name) == 0)
            return members[i].check(value, error);
        list_add(&known, members[i].name);
    }
    AUTO_FREE char *listed = list_join(&known, ", ");
    return error_set(error, "unknown key; the keys here are %s", listed);
}

void agent_add_words(StringList *words, const json_t *array) {
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_is_string(json_array_get(array, i)))
            list_add(words, json_string_value(json_array_get(array, i)));
}
