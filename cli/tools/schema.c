#include "cli/tools/schema.h"

#include <string.h>

#include "cli/tools/regex.h"
#include "lib/base/text.h"

// What a keyword's value is.
typedef enum { NOTE, TYPES, CHOICES, CONSTANT, PATTERN, NAMES, SCHEMAS, SCHEMA, BOUND } Form;

typedef struct {
    const char *name;
    Form form;
    // The rest are for a BOUND.
    const char *type; // of the values that it applies to
    enum { FROM_ABOVE = -1, FROM_BELOW = 1 } side;
    bool exclusive;
    const char *demand; // for a message
} Keyword;

static const Keyword keywords[] = {
    {"type", TYPES},
    {"enum", CHOICES},
    {"const", CONSTANT},
    {"required", NAMES},
    {"properties", SCHEMAS},
    {"additionalProperties", SCHEMA},
    {"items", SCHEMA},
    {"minimum", BOUND, "number", FROM_BELOW, false, "be at least"},
    {"maximum", BOUND, "number", FROM_ABOVE, false, "be at most"},
    {"exclusiveMinimum", BOUND, "number", FROM_BELOW, true, "be above"},
    {"exclusiveMaximum", BOUND, "number", FROM_ABOVE, true, "be below"},
    {"minLength", BOUND, "string", FROM_BELOW, false, "have a length of at least"},
    {"maxLength", BOUND, "string", FROM_ABOVE, false, "have a length of at most"},
    {"minItems", BOUND, "array", FROM_BELOW, false, "have a length of at least"},
    {"maxItems", BOUND, "array", FROM_ABOVE, false, "have a length of at most"},
    {"pattern", PATTERN},
    {"default", NOTE},
    {"description", NOTE},
    {"title", NOTE},
    {"examples", NOTE},
    {"$schema", NOTE},
    {"$comment", NOTE},
};

static const Keyword *find_keyword(const char *name) {
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (strcmp(keywords[i].name, name) == 0)
            return &keywords[i];
    return NULL;
}

static const char *type_of(const json_t *value) {
    static const char *const names[] = {
        [JSON_OBJECT] = "object", [JSON_ARRAY] = "array",  [JSON_STRING] = "string", [JSON_INTEGER] = "number",
        [JSON_REAL] = "number",   [JSON_TRUE] = "boolean", [JSON_FALSE] = "boolean", [JSON_NULL] = "null",
    };
    return names[json_typeof(value)];
}

static bool is_whole(const json_t *value) {
    if (!json_is_real(value))
        return json_is_integer(value);
    // A double that is too large for a long long has no fraction.
    double real = json_real_value(value);
    return real < -9e18 || real > 9e18 || real == (double)(long long)real;
}

// 1 and 1.0 are the same number.
static bool is_same(const json_t *one, const json_t *other) {
    bool mixed = json_is_number(one) && json_is_number(other) && json_typeof(one) != json_typeof(other);
    return mixed ? json_number_value(one) == json_number_value(other) : json_equal(one, other);
}

// A lone value counts as a list of one.
static size_t count_of(const json_t *list) {
    return json_is_array(list) ? json_array_size(list) : list != NULL;
}

static const json_t *item_of(const json_t *list, size_t index) {
    return json_is_array(list) ? json_array_get(list, index) : list;
}

static bool holds(const json_t *list, const json_t *value) {
    for (size_t i = 0; i < count_of(list); i++)
        if (is_same(item_of(list, i), value))
            return true;
    return false;
}

static bool holds_all(const json_t *list, const json_t *values) {
    for (size_t i = 0; i < count_of(values); i++)
        if (!holds(list, item_of(values, i)))
            return false;
    return true;
}

static bool check_properties(const json_t *properties, const char *place, Error *error) {
    const char *name = NULL;
    json_t *schema = NULL;
    json_object_foreach((json_t *)properties, name, schema) {
        AUTO_FREE char *inner = string_format("%s.%s", place, name);
        if (!schema_check(schema, inner, error))
            return false;
    }
    if (!json_is_object(properties))
        return error_set(error, "%s: must be an object, in { }", place);
    return true;
}

static bool is_list_of_types(const json_t *value) {
    AUTO_JSON *types = json_pack("[sssssss]", "string", "number", "integer", "boolean", "array", "object", "null");
    return count_of(value) > 0 && holds_all(types, value);
}

static bool is_list_of_texts(const json_t *value) {
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_string(json_array_get(value, i)))
            return false;
    return json_is_array(value);
}

static bool check_keyword(const Keyword *keyword, const json_t *value, const char *place, Error *error) {
    switch (keyword->form) {
    case TYPES:
        if (!is_list_of_types(value))
            return error_set(error, "%s: must be string, number, integer, boolean, array, object or null", place);
        return true;
    case CHOICES:
        if (json_array_size(value) == 0)
            return error_set(error, "%s: must be a list of values", place);
        return true;
    case NAMES:
        if (!is_list_of_texts(value))
            return error_set(error, "%s: must be a list of names", place);
        return true;
    case PATTERN:
        if (!json_is_string(value))
            return error_set(error, "%s: not a supported pattern: it must be text, in double quotes", place);
        if (!regex_check(json_string_value(value), error))
            return error_wrap(error, "%s", place);
        return true;
    case SCHEMAS:
        return check_properties(value, place, error);
    case SCHEMA:
        return schema_check(value, place, error);
    case BOUND:
        if (!json_is_number(value))
            return error_set(error, "%s: must be a number", place);
        return true;
    default:
        return true;
    }
}

static bool refuse_keyword(const char *place, Error *error) {
    AUTO_BUFFER Buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        text_append(&known, "%s%s", i ? ", " : "", keywords[i].name);
    return error_set(error, "%s: unsupported keyword; those supported are %s", place, known.data);
}

bool schema_check(const json_t *schema, const char *place, Error *error) {
    if (json_is_boolean(schema))
        return true;
    if (!json_is_object(schema))
        return error_set(error, "%s: must be a schema, in { }", place);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)schema, name, value) {
        AUTO_FREE char *inner = string_format("%s.%s", place, name);
        const Keyword *keyword = find_keyword(name);
        if (!keyword)
            return refuse_keyword(inner, error);
        if (!check_keyword(keyword, value, inner, error))
            return false;
    }
    const json_t *default_value = json_object_get(schema, "default");
    if (!default_value)
        return true;
    AUTO_FREE char *default_place = string_format("%s.default", place);
    return schema_validate(schema, default_value, default_place, error);
}

// What a BOUND applies to: a number itself, a list's count of items, or a text's count of characters.
static double measure(const json_t *value) {
    if (json_is_number(value))
        return json_number_value(value);
    if (json_is_array(value))
        return (double)json_array_size(value);
    return (double)text_count_characters(json_string_value(value), json_string_length(value));
}

static bool has_type(const json_t *types, const json_t *value) {
    AUTO_JSON *type = json_string(type_of(value));
    AUTO_JSON *integer = json_string("integer");
    return holds(types, type) || (is_whole(value) && holds(types, integer));
}

static bool is_within_bound(const Keyword *keyword, const json_t *bound, const json_t *value) {
    if (strcmp(keyword->type, type_of(value)) != 0)
        return true;
    double margin = (measure(value) - json_number_value(bound)) * keyword->side;
    return keyword->exclusive ? margin > 0 : margin >= 0;
}

// What the value must do and does not, or NULL if it passes. The keywords that can be slow or recursive are not here.
static const char *find_unmet_demand(const Keyword *keyword, const json_t *rule, const json_t *value) {
    switch (keyword->form) {
    case TYPES:
        return has_type(rule, value) ? NULL : "be of type";
    case CHOICES:
        return holds(rule, value) ? NULL : "be one of";
    case CONSTANT:
        return is_same(rule, value) ? NULL : "be";
    case BOUND:
        return is_within_bound(keyword, rule, value) ? NULL : keyword->demand;
    default:
        return NULL;
    }
}

// One validation, of a value and all that it holds.
typedef struct {
    const char *subject; // the place of the whole value
    RegexLimit limit;
    Error *error;
} Validation;

static bool refuse_value(const char *place, const char *demand, const json_t *rule, Error *error) {
    AUTO_FREE char *shown = json_dumps(rule, JSON_ENCODE_ANY);
    return error_set(error, "%s must %s %s", place, demand, shown);
}

static bool validate_pattern(Validation *validation, const json_t *pattern, const json_t *text, const char *place) {
    RegexResult result =
        regex_search(json_string_value(pattern), json_string_value(text), json_string_length(text), &validation->limit);
    if (result == REGEX_MATCH)
        return true;
    if (result == REGEX_NO_MATCH)
        return refuse_value(place, "match", pattern, validation->error);
    return error_set(validation->error, "the %s takes too long to match its schema's patterns; make it shorter",
                     validation->subject);
}

static bool validate(Validation *validation, const json_t *schema, const json_t *value, const char *place);

static bool validate_items(Validation *validation, const json_t *schema, const json_t *array, const char *place) {
    for (size_t i = 0; i < json_array_size(array); i++) {
        AUTO_FREE char *inner = string_format("%s[%zu]", place, i);
        if (!validate(validation, json_object_get(schema, "items"), json_array_get(array, i), inner))
            return false;
    }
    return true;
}

static bool validate_members(Validation *validation, const json_t *schema, const json_t *object, const char *place) {
    const json_t *required = json_object_get(schema, "required");
    for (size_t i = 0; i < json_array_size(required); i++) {
        const char *name = json_string_value(json_array_get(required, i));
        if (!json_object_get(object, name))
            return error_set(validation->error, "%s.%s is required", place, name);
    }
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)object, name, member) {
        const json_t *own = json_object_get(json_object_get(schema, "properties"), name);
        AUTO_FREE char *inner = string_format("%s.%.64s", place, name);
        if (!validate(validation, own ? own : json_object_get(schema, "additionalProperties"), member, inner))
            return false;
    }
    return true;
}

// A schema that is `true` or NULL has no keywords, and so takes anything.
static bool validate(Validation *validation, const json_t *schema, const json_t *value, const char *place) {
    if (json_is_false(schema))
        return error_set(validation->error, "%s is not allowed", place);
    if (!json_is_object(schema))
        return true;
    for (const Keyword *keyword = keywords; keyword < keywords + COUNT_OF(keywords); keyword++) {
        const json_t *rule = json_object_get(schema, keyword->name);
        const char *demand = rule ? find_unmet_demand(keyword, rule, value) : NULL;
        if (demand)
            return refuse_value(place, demand, rule, validation->error);
    }
    const json_t *pattern = json_object_get(schema, "pattern");
    if (pattern && json_is_string(value))
        return validate_pattern(validation, pattern, value, place);
    if (json_is_array(value))
        return validate_items(validation, schema, value, place);
    if (json_is_object(value))
        return validate_members(validation, schema, value, place);
    return true;
}

bool schema_validate_in_time(const json_t *schema, const json_t *value, const char *place, uint64_t matching_ms,
                             Error *error) {
    Validation validation = {.subject = place, .limit = regex_limit_new(matching_ms), .error = error};
    return validate(&validation, schema, value, place);
}

bool schema_validate(const json_t *schema, const json_t *value, const char *place, Error *error) {
    return schema_validate_in_time(schema, value, place, SCHEMA_DEFAULT_MATCHING_MS, error);
}

static bool properties_are_within(const json_t *properties, const json_t *others, const json_t *additional) {
    const char *name = NULL;
    json_t *schema = NULL;
    json_object_foreach((json_t *)properties, name, schema) {
        if (!json_object_get(others, name))
            return false;
    }
    json_object_foreach((json_t *)others, name, schema) {
        const json_t *own = json_object_get(properties, name);
        if (!schema_is_within(own ? own : additional, schema))
            return false;
    }
    return true;
}

// Whether `schema` is at least as strict as `other` in one keyword.
static bool is_as_strict(const Keyword *keyword, const json_t *schema, const json_t *other) {
    const json_t *rule = json_object_get(schema, keyword->name);
    const json_t *other_rule = json_object_get(other, keyword->name);
    if (keyword->form == SCHEMAS)
        return properties_are_within(rule, other_rule, json_object_get(schema, "additionalProperties"));
    if (!other_rule || keyword->form == NOTE)
        return true;
    if (keyword->form == SCHEMA)
        return schema_is_within(rule, other_rule);
    if (keyword->form == NAMES)
        return holds_all(rule, other_rule);
    if (!rule)
        return false;
    if (keyword->form == BOUND)
        return (json_number_value(rule) - json_number_value(other_rule)) * keyword->side >= 0;
    if (keyword->form == TYPES || keyword->form == CHOICES)
        return holds_all(other_rule, rule);
    return is_same(rule, other_rule);
}

bool schema_is_within(const json_t *schema, const json_t *other) {
    if (json_is_false(schema) || json_is_false(other))
        return json_is_false(schema);
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (!is_as_strict(&keywords[i], schema, other))
            return false;
    return true;
}
