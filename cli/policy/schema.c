#include "cli/policy/schema.h"

#include "lib/policy/keys.h"

#define TEXT "{\"type\": \"string\", \"minLength\": 1}"
#define LIST_OF(entry) "{\"type\": \"array\", \"items\": " entry "}"
#define QUANTITY(examples)                                                                                             \
    "{\"type\": [\"string\", \"number\"], \"pattern\": \"^ *[0-9.]\", \"exclusiveMinimum\": 0, \"examples\": "         \
    "[" examples "]}"

static const char *const shapes[] = {
    [KEY_LIST] = LIST_OF(TEXT),
    [KEY_PATHS] = LIST_OF(TEXT),
    [KEY_HOSTS] = LIST_OF("{\"type\": \"string\", \"not\": {\"pattern\": \"://\"}, \"examples\": [\"*.example.com\"]}"),
    [KEY_PORTS] = LIST_OF("{\"type\": \"integer\", \"minimum\": 1, \"maximum\": 65535}"),
    [KEY_MAP] = "{\"type\": \"object\"}",
    [KEY_TEXT] = TEXT,
    [KEY_COMMAND] = LIST_OF("{\"type\": \"string\"}"),
    [KEY_CHOICE] = "{\"enum\": []}",
    [KEY_SWITCH] = "{\"type\": \"boolean\"}",
    [KEY_COUNT] = "{\"type\": \"integer\", \"minimum\": 1}",
    [KEY_SIZE] = QUANTITY("\"512M\", \"8G\""),
    [KEY_DURATION] = QUANTITY("\"30s\", \"2h\""),
    [KEY_CORES] = "{\"type\": \"number\", \"minimum\": 0.01}",
    [KEY_SECRETS] = "{\"type\": \"object\", \"propertyNames\": {\"pattern\": \"^[A-Za-z_][A-Za-z0-9_]*$\"}}",
};

static json_t *new_section(void) {
    return json_pack("{s:s, s:b, s:{}}", "type", "object", "additionalProperties", false, "properties");
}

static json_t *describe_keys(const PolicyKey *table);

static json_t *describe_key(const PolicyKey *key) {
    json_t *schema = json_pack("{s:s}", "description", key->description);
    json_object_update_new(schema, json_loads(shapes[key->kind], 0, NULL));
    for (const char *const *choice = key->choices; choice && *choice; choice++)
        json_array_append_new(json_object_get(schema, "enum"), json_string(*choice));
    if (key->kind == KEY_SECRETS)
        json_object_set_new(schema, "additionalProperties", describe_keys(secret_keys));
    return schema;
}

static json_t *describe_keys(const PolicyKey *table) {
    json_t *top = new_section();
    for (const PolicyKey *key = table; key->name; key++) {
        AUTO_LIST StringList names = {0};
        list_split(&names, key->name, '.');
        json_t *section = top;
        for (size_t i = 0; i < names.count; i++) {
            json_t *properties = json_object_get(section, "properties");
            if (!json_object_get(properties, names.items[i]))
                json_object_set_new(properties, names.items[i],
                                    i + 1 < names.count ? new_section() : describe_key(key));
            section = json_object_get(properties, names.items[i]);
        }
    }
    return top;
}

json_t *policy_schema(void) {
    json_t *schema = json_pack("{s:s, s:s, s:b, s:b}", "$schema", "http://json-schema.org/draft-07/schema#", "title",
                               "sandvault policy", "allowComments", true, "allowTrailingCommas", true);
    json_object_update_new(schema, describe_keys(policy_keys));
    json_object_update_new(json_object_get(schema, "properties"),
                           json_pack("{s:{s:s}, s:{s:s, s:i}}", "$schema", "type", "string", "version", "description",
                                     "The version of the policy format.", "const", POLICY_VERSION));
    return schema;
}
