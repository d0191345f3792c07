// Reading the options and words of a parsed command line.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/ui/command.h"
#include "lib/base/units.h"

// A misspelt name would otherwise read as an option that was not given. Code that several commands share may ask for
// an option of any of them. Arguments that were put together by hand may have no root to check against.
static void require_defined(const Arguments *arguments, const char *name) {
    if (!arguments->root || command_defines_option(arguments->root, name))
        return;
    fprintf(stderr, "sandvault: internal error: no command has the option --%s\n", name);
    abort();
}

bool arguments_has(const Arguments *arguments, const char *name) {
    return arguments_value(arguments, name) != NULL;
}

const char *arguments_value(const Arguments *arguments, const char *name) {
    require_defined(arguments, name);
    for (size_t i = arguments->names.count; i > 0; i--)
        if (strcmp(arguments->names.items[i - 1], name) == 0)
            return arguments->values.items[i - 1];
    return NULL;
}

bool arguments_count(const Arguments *arguments, const char *name, uint64_t maximum, uint64_t *count, Error *error) {
    const char *text = arguments_value(arguments, name);
    if (!text)
        return true;
    if (!units_parse_count(text, 1, maximum, count, error))
        return error_wrap(error, "--%s", name);
    return true;
}

bool arguments_size(const Arguments *arguments, const char *name, uint64_t *bytes, Error *error) {
    const char *text = arguments_value(arguments, name);
    if (!text)
        return true;
    if (!units_parse_size(text, bytes, error))
        return error_wrap(error, "--%s", name);
    return true;
}

bool arguments_duration(const Arguments *arguments, const char *name, uint64_t *milliseconds, Error *error) {
    const char *text = arguments_value(arguments, name);
    if (!text)
        return true;
    if (!units_parse_duration(text, milliseconds, error))
        return error_wrap(error, "--%s", name);
    return true;
}

void arguments_values(const Arguments *arguments, const char *name, StringList *values) {
    require_defined(arguments, name);
    for (size_t i = 0; i < arguments->names.count; i++)
        if (strcmp(arguments->names.items[i], name) == 0)
            list_add(values, arguments->values.items[i]);
}

const char *arguments_word(const Arguments *arguments, size_t index) {
    return index < arguments->words.count ? arguments->words.items[index] : NULL;
}

void arguments_free(Arguments *arguments) {
    list_free(&arguments->names);
    list_free(&arguments->values);
    list_free(&arguments->words);
    list_free(&arguments->rest);
}
