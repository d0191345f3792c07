#include "cli/redact/fields.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli/redact/prose.h"
#include "cli/redact/values.h"
#include "lib/base/text.h"
#include "lib/base/wildcard.h"
#include "lib/policy/source.h"

#define PROJECT_MARK "${PROJECT}"

enum { MAX_WITHHELD = 100, MAX_VERSION_LENGTH = 6 };

typedef enum { FIELD_DROPPED, FIELD_KEPT, FIELD_IF_HARMLESS, FIELD_NAMES_FILE } Treatment;

FieldFilter field_filter_new(const json_t *entry) {
    FieldFilter filter = {0};
    carry_add_words(&filter.keep, entry, "keep");
    carry_add_words(&filter.harmless, entry, "harmless");
    carry_add_words(&filter.drop, entry, "drop");
    carry_add_words(&filter.files, entry, "files");
    carry_add_words(&filter.commands, entry, "commands");
    return filter;
}

void field_filter_free(FieldFilter *filter) {
    StringList *const lists[] = {&filter->keep,     &filter->harmless,       &filter->drop,    &filter->files,
                                 &filter->commands, &filter->found_commands, &filter->withheld};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_free(lists[i]);
}

static void put_project(StringList *patterns, const char *escaped) {
    for (size_t i = 0; i < patterns->count; i++) {
        const char *mark = strstr(patterns->items[i], PROJECT_MARK);
        if (!mark)
            continue;
        AUTO_FREE char *old = patterns->items[i];
        patterns->items[i] = string_format("%.*s%s%s", (int)(mark - old), old, escaped, mark + strlen(PROJECT_MARK));
    }
}

void field_filter_set_project(FieldFilter *filter, const char *project) {
    AUTO_BUFFER Buffer escaped = {0};
    wildcard_append_literal(&escaped, project);
    StringList *const lists[] = {&filter->keep, &filter->harmless, &filter->drop, &filter->commands};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        put_project(lists[i], buffer_text(&escaped));
}

// The length of the longest pattern that covers the field, or 0.
static size_t longest_match(const StringList *patterns, const char *name) {
    size_t longest = 0;
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];
        if (strlen(pattern) <= longest)
            continue;
        AUTO_FREE char *below = string_format("%s.*", pattern);
        if (fnmatch(pattern, name, FNM_CASEFOLD) == 0 || fnmatch(below, name, FNM_CASEFOLD) == 0)
            longest = strlen(pattern);
    }
    return longest;
}

static Treatment choose_treatment(const FieldFilter *filter, const char *name) {
    // Where two are as long, the earlier wins.
    const struct {
        const StringList *patterns;
        Treatment treatment;
    } lists[] = {{&filter->drop, FIELD_DROPPED},
                 {&filter->harmless, FIELD_IF_HARMLESS},
                 {&filter->files, FIELD_NAMES_FILE},
                 {&filter->keep, FIELD_KEPT}};
    Treatment treatment = FIELD_DROPPED;
    size_t longest = 0;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        size_t length = longest_match(lists[i].patterns, name);
        if (length > longest) {
            longest = length;
            treatment = lists[i].treatment;
        }
    }
    return treatment;
}

bool field_filter_names_file(const FieldFilter *filter, const char *name) {
    return choose_treatment(filter, name) == FIELD_NAMES_FILE;
}

static void note_withheld(FieldFilter *filter, const char *name) {
    if (filter->withheld.count < MAX_WITHHELD)
        list_add_unique(&filter->withheld, name);
}

// A path, or what a tool expands itself, such as ${TOKEN} or "Bearer ${TOKEN}".
static bool only_points_elsewhere(const char *value) {
    const char *reference = text_starts_with(value, "Bearer ") ? value + strlen("Bearer ") : value;
    size_t length = strspn(reference + strspn(reference, "${"), "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (text_starts_with(reference, "${") && strcmp(reference + strlen("${") + length, "}") == 0)
        return true;
    bool is_path = value[0] == '/' || text_starts_with(value, "~/") || text_starts_with(value, "./");
    return is_path && !strchr(value, '+') && !value_has_token(value);
}

// A short number, a version, a cloud's region, or the address of a service. A .env file may not keep these, since
// nothing there says what a name is for.
static bool is_ordinary_setting(const char *name, const char *value) {
    if (strlen(value) <= MAX_VERSION_LENGTH && !value[strspn(value, "0123456789.")])
        return !strcasestr(name, "pin") && !strcasestr(name, "code");
    if (fnmatch("*region", name, FNM_CASEFOLD) == 0)
        return !value_has_token(value);
    if (fnmatch("*url", name, FNM_CASEFOLD) != 0 || strcasestr(name, "hook") || !text_starts_with(value, "http"))
        return false;
    AUTO_FREE char *clean = value_clean(value);
    return strcmp(clean, value) == 0;
}

// `last` is the field's own name, without those above it.
static char *filter_text(FieldFilter *filter, const char *name, const char *last, const char *value) {
    Treatment treatment = choose_treatment(filter, name);
    if (treatment == FIELD_DROPPED)
        return NULL;
    if (treatment == FIELD_NAMES_FILE)
        return filter->bring_file ? filter->bring_file(value, filter->context) : NULL;
    bool is_secret = value_name_is_secret(last);
    if (treatment == FIELD_IF_HARMLESS || is_secret) {
        bool may_point = !is_secret || strchr(value, '$');
        if (value_is_harmless(last, value) || (may_point && only_points_elsewhere(value)))
            return string_copy(value);
        if (!is_secret && is_ordinary_setting(last, value))
            return string_copy(value);
        note_withheld(filter, name);
        return NULL;
    }
    if (longest_match(&filter->commands, name))
        list_add(&filter->found_commands, value);
    char *clean = value_clean(value);
    if (strcmp(clean, value) != 0)
        note_withheld(filter, name);
    return clean;
}

// A name may hold a credential too, as in a URL that some settings are filed under.
static bool is_clean(const char *name) {
    const char *url = strstr(name, "://");
    const char *user_end = url ? strchr(url, '@') : NULL;
    bool has_user = user_end && user_end[-1] != '/' && !text_starts_with(url, "://git@");
    return !has_user && !text_has_credential(name, strlen(name), CLEAN_CODE) && !(url && value_has_token(url));
}

char *field_filter_value(FieldFilter *filter, const char *name, const char *value) {
    return is_clean(name) ? filter_text(filter, name, name, value) : NULL;
}

static json_t *filter_node(FieldFilter *filter, const char *name, const char *last, const json_t *node, int depth);

// Whether the next word of a command line is a secret.
static bool is_secret_option(const json_t *word) {
    const char *text = json_string_value(word);
    return text && text[0] == '-' && !text_starts_with(text, "--no-") && !strchr(text, '=') &&
           value_name_is_secret(text);
}

static json_t *filter_array(FieldFilter *filter, const char *name, const char *last, const json_t *array, int depth) {
    AUTO_JSON *kept = json_array();
    for (size_t i = 0; i < json_array_size(array); i++) {
        json_t *item = filter_node(filter, name, last, json_array_get(array, i), depth + 1);
        if (item && i > 0 && is_secret_option(json_array_get(array, i - 1))) {
            note_withheld(filter, name);
            json_decref(item);
            item = json_string(PLACEHOLDER);
        }
        json_array_append_new(kept, item);
    }
    bool is_kept =
        json_array_size(kept) > 0 || (json_array_size(array) == 0 && choose_treatment(filter, name) == FIELD_KEPT);
    return is_kept ? TAKE(kept) : NULL;
}

static json_t *filter_object(FieldFilter *filter, const char *name, const json_t *object, int depth) {
    AUTO_JSON *kept = json_object();
    const char *key = NULL;
    const json_t *member = NULL;
    json_object_foreach((json_t *)object, key, member) {
        AUTO_FREE char *inner = string_format("%s%s%s", name, name[0] ? "." : "", key);
        json_t *value = strlen(inner) < PATH_MAX ? filter_node(filter, inner, key, member, depth + 1) : NULL;
        if (value && is_clean(key))
            json_object_set(kept, key, value);
        json_decref(value);
    }
    bool is_kept =
        json_object_size(kept) > 0 || (json_object_size(object) == 0 && choose_treatment(filter, name) == FIELD_KEPT);
    return is_kept ? TAKE(kept) : NULL;
}

static json_t *filter_node(FieldFilter *filter, const char *name, const char *last, const json_t *node, int depth) {
    if (depth > SETTINGS_MAX_DEPTH)
        return NULL;
    if (json_is_object(node))
        return filter_object(filter, name, node, depth);
    if (json_is_array(node))
        return filter_array(filter, name, last, node, depth);
    AUTO_FREE char *text =
        json_is_string(node) ? string_copy(json_string_value(node)) : json_dumps(node, JSON_ENCODE_ANY);
    AUTO_FREE char *kept = text ? filter_text(filter, name, last, text) : NULL;
    if (!kept)
        return NULL;
    if (json_is_string(node))
        return json_from_text(kept);
    // A fraction's many digits are no token.
    return json_is_real(node) || strcmp(kept, text) == 0 ? json_deep_copy(node) : NULL;
}

json_t *field_filter_tree(FieldFilter *filter, const json_t *tree) {
    return filter_node(filter, "", "", tree, 0);
}

// Plain JSON may be of any size. Some tools also allow comments.
static json_t *parse_json(const char *text, Error *error) {
    json_t *plain = json_loads(text, JSON_ALLOW_NUL, NULL);
    if (plain)
        return plain;
    AUTO_SOURCE Source source = {0};
    if (!source_parse("line", text, strlen(text), &source, error))
        return NULL;
    return json_incref(source.document);
}

static json_t *parse_tree(CarryFormat format, const char *text, Error *error) {
    if (format == CARRY_TOML)
        return toml_parse(text, error);
    return format == CARRY_YAML ? yaml_parse_text(text, error) : parse_json(text, error);
}

bool settings_filter(CarryFormat format, const char *text, FieldFilter *filter, Buffer *kept, Error *error) {
    if (format == CARRY_XML)
        return filter_xml(text, filter, kept, error);
    if (format < CARRY_JSON) {
        filter_lines(format, text, filter, kept);
        return true;
    }
    AUTO_JSON *tree = parse_tree(format, text, error);
    if (!tree)
        return false;
    AUTO_JSON *left = field_filter_tree(filter, tree);
    if (!left)
        return true;
    if (format == CARRY_TOML) {
        toml_append(kept, left);
        return true;
    }
    // JSON is YAML too.
    AUTO_FREE char *written = json_dumps(left, JSON_INDENT(2) | JSON_ENCODE_ANY);
    text_append(kept, "%s\n", written ? written : "{}");
    return true;
}
