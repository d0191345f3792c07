#include "lib/policy/pattern.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/text.h"

static bool is_any_depth(const char *part) {
    return strcmp(part, "**") == 0;
}

static bool split_parts(const char *text, Pattern *pattern, Error *error) {
    AUTO_LIST StringList parts = {0};
    list_split(&parts, text, '/');
    if (!pattern->anchored)
        list_add(&pattern->parts, "**");
    size_t named = 0;
    for (size_t i = 0; i < parts.count; i++) {
        if (strcmp(parts.items[i], "..") == 0)
            return error_set(error, "a pattern cannot hold '..'; start it with ~/ or / to name another folder");
        if (strcmp(parts.items[i], ".") == 0)
            continue;
        // A final ** matches what is inside a folder, and not the folder.
        if (i == parts.count - 1 && is_any_depth(parts.items[i]))
            list_add(&pattern->parts, "*");
        list_add(&pattern->parts, parts.items[i]);
        named++;
    }
    if (named == 0)
        return error_set(error, "the pattern names nothing; write it like *.pem, /build or docs/private/");
    if (pattern->parts.count > PATTERN_MAX_PARTS)
        return error_set(error, "a pattern may have at most %d parts", PATTERN_MAX_PARTS);
    return true;
}

bool pattern_parse(const char *text, Pattern *pattern, Error *error) {
    *pattern = (Pattern){.negated = text[0] == '!'};
    if (strlen(text) > PATTERN_MAX_BYTES)
        return error_set(error, "a pattern may have at most %d bytes", PATTERN_MAX_BYTES);
    AUTO_FREE char *body = string_copy(text + pattern->negated);
    while (text_ends_with(body, " ") && !text_ends_with(body, "\\ "))
        body[strlen(body) - 1] = '\0';
    pattern->folders_only = text_ends_with(body, "/");
    if (pattern->folders_only)
        body[strlen(body) - 1] = '\0';
    pattern->anchored = strchr(body, '/') != NULL;
    if (split_parts(body, pattern, error))
        return true;
    pattern_free(pattern);
    return false;
}

void pattern_free(Pattern *pattern) {
    list_free(&pattern->parts);
}

static PatternState bit_of(size_t part) {
    return (PatternState)1 << part;
}

// "**" may match no component at all, so wherever it may come next, the part after it may too.
static PatternState skip_any_depth(const Pattern *pattern, PatternState state) {
    for (size_t i = 0; i < pattern->parts.count; i++)
        if ((state & bit_of(i)) && is_any_depth(pattern->parts.items[i]))
            state |= bit_of(i + 1);
    return state;
}

PatternState pattern_start(const Pattern *pattern) {
    return skip_any_depth(pattern, bit_of(0));
}

PatternState pattern_step(const Pattern *pattern, PatternState state, const char *name) {
    PatternState next = 0;
    for (size_t i = 0; i < pattern->parts.count; i++) {
        if (!(state & bit_of(i)))
            continue;
        if (is_any_depth(pattern->parts.items[i]))
            next |= bit_of(i);
        else if (fnmatch(pattern->parts.items[i], name, 0) == 0)
            next |= bit_of(i + 1);
    }
    return skip_any_depth(pattern, next);
}

bool pattern_accepts(const Pattern *pattern, PatternState state, bool is_folder) {
    return (state & bit_of(pattern->parts.count)) && (is_folder || !pattern->folders_only);
}

bool pattern_continues(const Pattern *pattern, PatternState state) {
    return (state & (bit_of(pattern->parts.count) - 1)) != 0;
}

bool pattern_matches(const Pattern *pattern, const char *path, bool is_folder) {
    AUTO_LIST StringList names = {0};
    list_split(&names, path, '/');
    PatternState state = pattern_start(pattern);
    for (size_t i = 0; i < names.count && state; i++)
        state = pattern_step(pattern, state, names.items[i]);
    return pattern_accepts(pattern, state, is_folder);
}
