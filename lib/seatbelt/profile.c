#include "lib/seatbelt/profile.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/embedded.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define ANY "(require-any "

void seatbelt_begin(Seatbelt *profile, const char *tag) {
    profile->tag = tag;
    text_append(&profile->text, "(version 1)\n(deny default (with message \"%s\"))\n", tag);
    seatbelt_include(profile, "base");
}

void seatbelt_include(Seatbelt *profile, const char *name) {
    AUTO_FREE char *path = string_format("policies/seatbelt/%s.sb", name);
    const EmbeddedFile *fragment = embedded_find(path);
    if (fragment)
        text_append(&profile->text, "\n%s\n", fragment->text);
}

void seatbelt_allow_path(Seatbelt *profile, const char *path, bool writable) {
    AUTO_FREE char *above = string_copy(path);
    while (path_go_up(above)) {
        if (strcmp(above, "/") == 0 || list_contains(&profile->traversable, above))
            break;
        list_add(&profile->traversable, above);
        seatbelt_allow(profile, "file-read-metadata", seatbelt_filter(profile, "literal", above));
    }
    seatbelt_allow(profile, SEATBELT_READING, seatbelt_filter(profile, "subpath", path));
    if (writable)
        seatbelt_allow(profile, SEATBELT_WRITING, seatbelt_filter(profile, "subpath", path));
}

void seatbelt_free(Seatbelt *profile) {
    buffer_free(&profile->text);
    list_free(&profile->parameters);
    list_free(&profile->traversable);
}

// Adds a parameter with this value, unless the last one has it, and returns its key.
static const char *parameter_for(Seatbelt *profile, const char *value) {
    StringList *parameters = &profile->parameters;
    if (parameters->count > 0 && strcmp(parameters->items[parameters->count - 1], value) == 0)
        return parameters->items[parameters->count - 2];
    char *key = string_format("P%zu", parameters->count / 2 + 1);
    list_adopt(parameters, key);
    list_add(parameters, value);
    return key;
}

char *seatbelt_filter(Seatbelt *profile, const char *kind, const char *value) {
    return string_format("(%s (param \"%s\"))", kind, parameter_for(profile, value));
}

char *seatbelt_either(char *first, char *second) {
    if (!first)
        return second;
    if (!second)
        return first;
    AUTO_FREE char *one = first;
    AUTO_FREE char *other = second;
    // A list of choices is lengthened, not nested.
    if (text_starts_with(one, ANY))
        return string_format("%.*s %s)", (int)strlen(one) - 1, one, other);
    return string_format(ANY "%s %s)", one, other);
}

char *seatbelt_both(char *first, char *second) {
    AUTO_FREE char *one = first;
    AUTO_FREE char *other = second;
    if (!one || !other)
        return NULL;
    return string_format("(require-all %s %s)", one, other);
}

char *seatbelt_except(char *filter, char *exception) {
    if (!exception)
        return filter;
    AUTO_FREE char *left_out = exception;
    return seatbelt_both(filter, string_format("(require-not %s)", left_out));
}

void seatbelt_allow(Seatbelt *profile, const char *operations, char *filter) {
    if (filter)
        text_append(&profile->text, "(allow %s %s)\n", operations, filter);
    free(filter);
}

static void deny(Seatbelt *profile, const char *operations, char *filter, const char *modifier) {
    if (filter)
        text_append(&profile->text, "(deny %s\n  %s\n  %s(with message \"%s\"))\n", operations, filter, modifier,
                    profile->tag);
    free(filter);
}

void seatbelt_deny(Seatbelt *profile, const char *operations, char *filter) {
    deny(profile, operations, filter, "");
}

void seatbelt_hide(Seatbelt *profile, const char *operations, char *filter) {
    deny(profile, operations, filter, "(with errno EACCES) ");
}

void seatbelt_make_absent(Seatbelt *profile, const char *operations, char *filter) {
    deny(profile, operations, filter, "(with errno ENOENT) ");
}

bool seatbelt_define(Seatbelt *profile, const char *name, char *filter) {
    if (!filter)
        return false;
    text_append(&profile->text, "(define (%s) %s)\n", name, filter);
    free(filter);
    return true;
}
