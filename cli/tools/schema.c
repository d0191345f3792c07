#include "cli/tools/schema.h"

#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "cli/tools/regex.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

typedef enum { NOTE, TYPES, CHOICES, CONSTANT, PATTERN, NAMES, SCHEMAS, SCHEMA, BOUND } Form;

typedef struct {
    const char *name;
    Form form;
    // For a BOUND: what it applies to, 1 if it is from below and -1 from above, and how it reads.
    const char *type;
    int side;
    bool exclusive;
    const char *demand;
} Keyword;

static const Keyword keywords[] = {
    {"type", TYPES},
    {"enum", CHOICES},
    {"const", CONSTANT},
    {"required", NAMES},
    {"properties", SCHEMAS},
    {"additionalProperties", SCHEMA},
    {"items", SCHEMA},
    {"minimum", BOUND, "number", 1, false, "be at least"},
    {"maximum", BOUND, "number", -1, false, "be at most"},
    {"exclusiveMinimum", BOUND, "number", 1, true, "be above"},
    {"exclusiveMaximum", BOUND, "number", -1, true, "be below"},
    {"minLength", BOUND, "string", 1, false, "have a length of at least"},
    {"maxLength", BOUND, "string", -1, false, "have a length of at most"},
    {"minItems", BOUND, "array", 1, false, "have a length of at least"},
    {"maxItems", BOUND, "array", -1, false, "have a length of at most"},
    {"pattern", PATTERN}, // after the lengths, which cost less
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
    double real = json_real_value(value);
    return json_is_integer(value) ||
           (json_is_real(value) && (real < -9e18 || real > 9e18 || real == (double)(long long)real));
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
    return json_is_object(properties) || error_set(error, "%s: must be an object, in { }", place);
}

static bool check_keyword(const Keyword *keyword, const json_t *value, const char *place, Error *error) {
    regex_t compiled;
    bool all_text = json_is_array(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        all_text &= json_is_string(json_array_get(value, i));
    AUTO_JSON *types = json_pack("[sssssss]", "string", "number", "integer", "boolean", "array", "object", "null");
    switch (keyword->form) {
    case TYPES:
        return (count_of(value) && holds_all(types, value)) ||
               error_set(error, "%s: must be string, number, integer, boolean, array, object or null", place);
    case CHOICES:
        return json_array_size(value) || error_set(error, "%s: must be a list of values", place);
    case NAMES:
        return all_text || error_set(error, "%s: must be a list of names", place);
    case PATTERN:
        if (!expression_compile(json_is_string(value) ? json_string_value(value) : "\\", &compiled, error))
            return error_wrap(error, "%s", place);
        regfree(&compiled);
        return true;
    case SCHEMAS:
        return check_properties(value, place, error);
    case SCHEMA:
        return schema_check(value, place, error);
    case BOUND:
        return json_is_number(value) || error_set(error, "%s: must be a number", place);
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
    if (!json_is_object(schema))
        return json_is_boolean(schema) || error_set(error, "%s: must be a schema, in { }", place);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)schema, name, value) {
        AUTO_FREE char *inner = string_format("%s.%s", place, name);
        const Keyword *keyword = find_keyword(name);
        if (keyword ? !check_keyword(keyword, value, inner, error) : !refuse_keyword(inner, error))
            return false;
    }
    AUTO_FREE char *of_default = string_format("%s.default", place);
    const json_t *fallback = json_object_get(schema, "default");
    return !fallback || schema_validate(schema, fallback, of_default, error);
}

static double measure(const json_t *value) {
    size_t characters = 0;
    for (size_t i = 0; i < json_string_length(value); i++)
        characters += (json_string_value(value)[i] & 0xc0) != 0x80;
    return json_is_number(value) ? json_number_value(value) : (double)(characters + json_array_size(value));
}

static bool matches(const char *pattern, const json_t *value) {
    regex_t compiled;
    const char *text = json_string_value(value);
    if (strlen(text) != json_string_length(value) || !expression_compile(pattern, &compiled, &(Error){0}))
        return false;
    bool matched = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return matched;
}

// What the value must do and does not. NULL if it passes.
static const char *find_breach(const Keyword *keyword, const json_t *rule, const json_t *value) {
    if (keyword->form == TYPES) {
        AUTO_JSON *type = json_string(type_of(value)), *integer = json_string("integer");
        return holds(rule, type) || (is_whole(value) && holds(rule, integer)) ? NULL : "be of type";
    }
    if (keyword->form == CHOICES)
        return holds(rule, value) ? NULL : "be one of";
    if (keyword->form == CONSTANT)
        return is_same(rule, value) ? NULL : "be";
    if (keyword->form == PATTERN)
        return !json_is_string(value) || matches(json_string_value(rule), value) ? NULL : "match";
    if (keyword->form != BOUND || strcmp(keyword->type, type_of(value)) != 0)
        return NULL;
    double margin = (measure(value) - json_number_value(rule)) * keyword->side;
    return margin > 0 || (margin == 0 && !keyword->exclusive) ? NULL : keyword->demand;
}

static bool validate_members(const json_t *schema, const json_t *object, const char *place, Error *error) {
    const json_t *required = json_object_get(schema, "required");
    for (size_t i = 0; i < json_array_size(required); i++)
        if (!json_object_get(object, json_string_value(json_array_get(required, i))))
            return error_set(error, "%s.%s is required", place, json_string_value(json_array_get(required, i)));
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)object, name, member) {
        const json_t *own = json_object_get(json_object_get(schema, "properties"), name);
        AUTO_FREE char *inner = string_format("%s.%.64s", place, name);
        if (!schema_validate(own ? own : json_object_get(schema, "additionalProperties"), member, inner, error))
            return false;
    }
    return true;
}

bool schema_validate(const json_t *schema, const json_t *value, const char *place, Error *error) {
    if (!json_is_object(schema))
        return !json_is_false(schema) || error_set(error, "%s is not allowed", place);
    for (const Keyword *keyword = keywords; keyword < keywords + COUNT_OF(keywords); keyword++) {
        const json_t *rule = json_object_get(schema, keyword->name);
        const char *breach = rule ? find_breach(keyword, rule, value) : NULL;
        AUTO_FREE char *shown = breach ? json_dumps(rule, JSON_ENCODE_ANY) : NULL;
        if (breach)
            return error_set(error, "%s must %s %s", place, breach, shown);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        AUTO_FREE char *inner = string_format("%s[%zu]", place, i);
        if (!schema_validate(json_object_get(schema, "items"), json_array_get(value, i), inner, error))
            return false;
    }
    return !json_is_object(value) || validate_members(schema, value, place, error);
}

// Matching can take time by the square of a text's length, and cannot be interrupted, so a child tries it first.
bool schema_validate_in_time(const json_t *schema, const json_t *value, const char *place, uint64_t most_ms,
                             Error *error) {
    AUTO_FREE char *text = json_dumps(schema, 0);
    if (!text || !strstr(text, "\"pattern\""))
        return schema_validate(schema, value, place, error);
    pid_t child = fork();
    if (child == 0) {
        process_reset_signals();
        struct timeval most = {(time_t)(most_ms / 1000), (suseconds_t)(most_ms % 1000 * 1000)};
        _exit(setitimer(ITIMER_PROF, &(struct itimerval){.it_value = most}, NULL) != 0 ||
              !schema_validate(schema, value, place, error));
    }
    if (child < 0)
        return error_errno(error, "cannot check the %s", place);
    int status = process_wait(child);
    if (status > 1)
        return error_set(error, "the %s takes too long to match its schema's patterns; make it shorter", place);
    return status == 0 || schema_validate(schema, value, place, error);
}

static bool are_within(const json_t *properties, const json_t *others, const json_t *additional) {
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

static bool keeps(const Keyword *keyword, const json_t *schema, const json_t *other) {
    const json_t *rule = json_object_get(schema, keyword->name), *old = json_object_get(other, keyword->name);
    if (keyword->form == SCHEMAS)
        return are_within(rule, old, json_object_get(schema, "additionalProperties"));
    if (!old || keyword->form == NOTE)
        return true;
    if (keyword->form == SCHEMA)
        return schema_is_within(rule, old);
    if (keyword->form == NAMES)
        return holds_all(rule, old);
    if (keyword->form == BOUND)
        return rule && (json_number_value(rule) - json_number_value(old)) * keyword->side >= 0;
    return rule && (keyword->form == TYPES || keyword->form == CHOICES ? holds_all(old, rule) : is_same(rule, old));
}

bool schema_is_within(const json_t *schema, const json_t *other) {
    if (json_is_false(schema) || json_is_false(other))
        return json_is_false(schema);
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (!keeps(&keywords[i], schema, other))
            return false;
    return true;
}
