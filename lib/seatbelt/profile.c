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
    while (path_go_up(above) && above[1] && !list_contains(&profile->passages, above)) {
        list_add(&profile->passages, above);
        seatbelt_allow(profile, "file-read-metadata", seatbelt_filter(profile, "literal", above));
    }
    // A rule that names an operation outranks one that names its family, so file-read-metadata is spelt out.
    seatbelt_allow(profile, "file-read* file-read-metadata file-map-executable file-clone",
                   seatbelt_filter(profile, "subpath", path));
    if (writable)
        seatbelt_allow(profile, "file-write* file-link", seatbelt_filter(profile, "subpath", path));
}

void seatbelt_free(Seatbelt *profile) {
    buffer_free(&profile->text);
    list_free(&profile->parameters);
    list_free(&profile->passages);
}

char *seatbelt_filter(Seatbelt *profile, const char *kind, const char *value) {
    StringList *parameters = &profile->parameters;
    size_t at = 0;
    while (at < parameters->count && strcmp(parameters->items[at + 1], value) != 0)
        at += 2;
    if (at == parameters->count) {
        list_adopt(parameters, string_format("P%zu", at / 2 + 1));
        list_add(parameters, value);
    }
    return string_format("(%s (param \"%s\"))", kind, parameters->items[at]);
}

char *seatbelt_either(char *first, char *second) {
    if (!first || !second)
        return first ? first : second;
    AUTO_FREE char *one = first, *other = second;
    if (text_starts_with(one, ANY))
        return string_format("%.*s %s)", (int)strlen(one) - 1, one, other);
    return string_format(ANY "%s %s)", one, other);
}

char *seatbelt_both(char *first, char *second) {
    AUTO_FREE char *one = first, *other = second;
    return one && other ? string_format("(require-all %s %s)", one, other) : NULL;
}

char *seatbelt_except(char *filter, char *exception) {
    AUTO_FREE char *left_out = exception;
    return left_out ? seatbelt_both(filter, string_format("(require-not %s)", left_out)) : filter;
}

void seatbelt_allow(Seatbelt *profile, const char *operations, char *filter) {
    if (filter)
        text_append(&profile->text, "(allow %s %s)\n", operations, filter);
    free(filter);
}

void seatbelt_deny(Seatbelt *profile, const char *operations, char *filter) {
    if (filter)
        text_append(&profile->text, "(deny %s\n  %s\n  (with message \"%s\"))\n", operations, filter, profile->tag);
    free(filter);
}

bool seatbelt_define(Seatbelt *profile, const char *name, char *filter) {
    AUTO_FREE char *body = filter;
    if (body)
        text_append(&profile->text, "(define (%s) %s)\n", name, body);
    return body;
}
