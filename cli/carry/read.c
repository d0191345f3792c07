// Reading the caller's settings, from files and from variables.
#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "cli/carry/carry.h"
#include "cli/fs/agent_paths.h"
#include "cli/redact/values.h"

extern char **environ;

bool carry_read_settings(const Carry *carry, const json_t *entry, const char *source, FieldFilter *filter, Buffer *kept,
                         Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!agent_paths_read_text(source, SETTINGS_MAX_BYTES, &text, error))
        return false;
    field_filter_set_project(filter, carry->project);
    if (!settings_filter(carry_format(entry), buffer_text(&text), filter, kept, error))
        return error_wrap(error, "%s", source);
    return true;
}

void carry_list_commands(const Carry *carry, StringList *commands) {
    for (const Rule *rule = carry->rules.items; rule < carry->rules.items + carry->rules.count; rule++) {
        AUTO_LIST StringList paths = {0};
        if (json_object_get(rule->value, "commands") && carry_format(rule->value) < CARRY_GIT)
            carry_list_paths(rule->value, &paths);
        for (size_t i = 0; i < paths.count; i++) {
            AUTO_FREE char *source = carry_locate(rule->value, paths.items[i]);
            AUTO_FIELD_FILTER FieldFilter filter = field_filter_new(rule->value);
            AUTO_BUFFER Buffer unused = {0};
            if (access(source, F_OK) != 0 || agent_could_write(source, NULL))
                continue;
            carry_read_settings(carry, rule->value, source, &filter, &unused, &(Error){0});
            list_extend(commands, &filter.found_commands);
        }
    }
}

// A pattern must start with a letter, which spares most of them from being tried.
static bool matches_any(const StringList *patterns, const char *name) {
    for (size_t i = 0; i < patterns->count; i++)
        if (tolower((unsigned char)patterns->items[i][0]) == tolower((unsigned char)name[0]) &&
            fnmatch(patterns->items[i], name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

void carry_variables(const Carry *carry, StringList *variables) {
    AUTO_LIST StringList patterns = {0};
    for (size_t i = 0; i < carry->rules.count; i++)
        carry_add_words(&patterns, carry->rules.items[i].value, "variables");
    for (char *const *variable = environ; *variable; variable++) {
        const char *sign = strchr(*variable, '=');
        if (!sign)
            continue;
        AUTO_FREE char *name = string_format("%.*s", (int)(sign - *variable), *variable);
        if (!matches_any(&patterns, name) || value_name_is_secret(name) || variables_get(variables, name))
            continue;
        AUTO_FREE char *value = value_clean(sign + 1);
        variables_set(variables, name, value);
    }
}
