#include "lib/policy/command.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/policy/value.h"

enum { MAX_WORDS = 64 };

static bool check_program(const char *program, Error *error) {
    if (!program[0])
        return error_set(error, "its first word must name a program");
    bool is_relative = strchr(program, '/') && program[0] != '/' && !text_starts_with(program, "~/");
    if (is_relative)
        return error_set(error,
                         "'%s' is a relative path; name a program on your PATH, or one outside the project by a path "
                         "that starts with / or ~/",
                         program);
    return true;
}

bool command_setting_read(const json_t *value, Setting *setting, Error *error) {
    if (!json_is_array(value))
        return error_set(error, "must be a list of words, such as [\"gh\", \"auth\", \"token\"]; no shell reads it");
    if (json_array_size(value) > MAX_WORDS)
        return error_set(error, "over the limit of %d words", MAX_WORDS);
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *word = json_array_get(value, i);
        if (!json_is_string(word) || json_string_length(word) > VALUE_MAX_BYTES)
            return error_set(error, "word %zu must be text of up to %d bytes, in double quotes", i + 1,
                             VALUE_MAX_BYTES);
    }
    const char *program = json_string_value(json_array_get(value, 0));
    if (program && !check_program(program, error))
        return false;
    setting->text = value_describe(value);
    return true;
}

bool command_setting_is_set(const Setting *setting) {
    return setting->present && strcmp(setting->text, "[]") != 0;
}

void command_setting_words(const Setting *setting, StringList *words) {
    AUTO_JSON *list = setting->present ? json_loads(setting->text, 0, NULL) : NULL;
    for (size_t i = 0; i < json_array_size(list); i++)
        list_add(words, json_string_value(json_array_get(list, i)));
}
