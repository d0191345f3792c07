#include "cli/tools/tool.h"

#include "cli/policy/preset.h"
#include "cli/project/name.h"
#include "cli/secrets/source.h"
#include "cli/tools/schema.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/policy/value.h"

enum { MAX_PRESETS = 100 };

#define TYPE(type) (1U << (type))
#define QUANTITY (TYPE(JSON_STRING) | TYPE(JSON_INTEGER) | TYPE(JSON_REAL))

static const struct {
    const char *name;
    unsigned types;
    const char *shape;
} keys[] = {
    {"description", TYPE(JSON_STRING), "text"},
    {"owner", TYPE(JSON_STRING), "text"},
    {"command", TYPE(JSON_ARRAY), "a list of words, with the program's absolute path first"},
    {"input", TYPE(JSON_OBJECT), "a schema"},
    {"paths", TYPE(JSON_ARRAY), "a list of the input's properties"},
    {"timeout", QUANTITY, "a time, such as \"10s\""},
    {"idempotent", TYPE(JSON_TRUE) | TYPE(JSON_FALSE), "true or false"},
    {"output", QUANTITY, "a size, such as \"64K\"; a schema goes in output_schema"},
    {"output_schema", TYPE(JSON_OBJECT), "a schema"},
    {"policy", TYPE(JSON_OBJECT), "a policy, in { }"},
    {"example", TYPE(JSON_OBJECT), "an input, in { }"},
    {"fixture", TYPE(JSON_STRING), "a folder in the project"},
};

static bool check_key(const char *name, const json_t *value, Error *error) {
    AUTO_LIST StringList known = {0};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        list_add(&known, keys[i].name);
        if (strcmp(keys[i].name, name) != 0)
            continue;
        if (!(keys[i].types & TYPE(json_typeof(value))))
            return error_set(error, "%s: must be %s", name, keys[i].shape);
        return true;
    }
    const char *nearest = text_nearest(name, &known);
    if (nearest)
        return error_set(error, "%s: unknown key; did you mean \"%s\"?", name, nearest);
    AUTO_FREE char *listed = list_join(&known, ", ");
    return error_set(error, "%s: unknown key; the keys here are %s", name, listed);
}

// Leaves `quantity` alone if the entry lacks the key.
static bool read_quantity(const json_t *entry, const char *key, bool (*parse)(const char *, uint64_t *, Error *),
                          uint64_t *quantity, Error *error) {
    const json_t *value = json_object_get(entry, key);
    if (!value)
        return true;
    AUTO_FREE char *text = value_describe(value);
    if (!parse(text, quantity, error))
        return error_wrap(error, "%s", key);
    return true;
}

static bool check_schemas(const Tool *tool, Error *error) {
    if (tool->input && !schema_check(tool->input, "input", error))
        return false;
    if (tool->input && strcmp(json_text_at(tool->input, "type"), "object") != 0)
        return error_set(error, "input.type: must be \"object\"");
    for (size_t i = 0; i < json_array_size(tool->paths); i++) {
        const char *name = json_string_value(json_array_get(tool->paths, i));
        if (!name || !tool_property(tool, name))
            return error_set(error, "paths[%zu]: must be the name of one of input.properties", i);
    }
    if (!tool->output_schema)
        return true;
    return schema_check(tool->output_schema, "output_schema", error);
}

static bool add_presets(Policy *policy, const json_t *document, const char *project, StringList *added, Error *error) {
    const json_t *names = json_object_get(document, "extends");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!name || list_contains(added, name) || added->count == MAX_PRESETS)
            continue;
        list_add(added, name);
        AUTO_POLICY_FILE PolicyFile file = {0};
        if (!preset_read(name, project, &file, error))
            return false;
        if (!policy_file_is_trusted(&file))
            return error_set(error, "%s is not trusted; see: sandvault policy trust --help", file.source.name);
        if (!add_presets(policy, file.source.document, project, added, error))
            return false;
        if (!source_apply(&file.source, policy, (Layer){LAYER_PRESET, file.source.name}, NULL, error))
            return false;
    }
    return true;
}

static bool check_secrets(const Policy *policy, Error *error) {
    for (size_t i = 0; i < policy->secrets.count; i++)
        if (!secret_check_for_tool(&policy->secrets.items[i], error))
            return error_wrap(error, "policy.secrets.%s", policy->secrets.items[i].name);
    return true;
}

static bool read_policy(Tool *tool, Layer layer, const char *project, Error *error) {
    static const char *const top_level_keys[] = {"tools", "workflow"};
    AUTO_LIST StringList presets = {0};
    for (size_t i = 0; i < COUNT_OF(top_level_keys); i++)
        if (json_object_get(tool->document, top_level_keys[i]))
            return error_set(error, "policy.%s: belongs at the top of the file", top_level_keys[i]);
    if (json_object_get(json_object_get(tool->document, "limits"), "time"))
        return error_set(error, "policy.limits.time: a tool's time is its \"timeout\"");
    if (!tool->document)
        return true;
    if (!add_presets(&tool->policy, tool->document, project, &presets, error))
        return error_wrap(error, "policy");
    if (!policy_add_document(&tool->policy, tool->document, layer, NULL, error))
        return error_wrap(error, "policy");
    return check_secrets(&tool->policy, error);
}

static bool read_entry(const Rule *rule, const char *project, Tool *tool, Error *error) {
    const char *key = NULL;
    json_t *value = NULL;
    json_t *entry = rule->value;
    if (!name_is_plain(rule->text))
        return error_set(error, "a tool's name is " NAME_RULE);
    json_object_foreach(entry, key, value) {
        if (!check_key(key, value, error))
            return false;
    }
    *tool = (Tool){
        .name = rule->text,
        .description = json_text_at(entry, "description"),
        .owner = json_text_at(entry, "owner"),
        .fixture = json_text_at(entry, "fixture"),
        .command = json_object_get(entry, "command"),
        .paths = json_object_get(entry, "paths"),
        .input = json_object_get(entry, "input"),
        .output_schema = json_object_get(entry, "output_schema"),
        .example = json_object_get(entry, "example"),
        .document = json_object_get(entry, "policy"),
        .idempotent = json_is_true_at(entry, "idempotent"),
    };
    if (!read_quantity(entry, "timeout", units_parse_duration, &tool->timeout_ms, error))
        return false;
    if (!read_quantity(entry, "output", units_parse_size, &tool->output_bytes, error))
        return false;
    if (!check_schemas(tool, error))
        return false;
    if (!tool_check_command(tool, error))
        return false;
    return read_policy(tool, rule->layer, project, error);
}

bool tool_read(const Rule *entry, const char *project, Tool *tool, Error *error) {
    if (!read_entry(entry, project, tool, error))
        return error_wrap(error, "tools.%s", entry->text);
    return true;
}

void tool_free(Tool *tool) {
    policy_free(&tool->policy);
}

uint64_t tool_timeout(const Tool *tool) {
    return tool->timeout_ms ? tool->timeout_ms : TOOL_DEFAULT_TIMEOUT_MS;
}

const json_t *tool_property(const Tool *tool, const char *name) {
    return json_object_get(json_object_get(tool->input, "properties"), name);
}

bool tool_takes_path(const Tool *tool, const char *name) {
    for (size_t i = 0; i < json_array_size(tool->paths); i++)
        if (strcmp(json_string_value(json_array_get(tool->paths, i)), name) == 0)
            return true;
    return false;
}

json_t *tool_describe(const Tool *tool) {
    AUTO_FREE char *timeout = units_format_duration(tool_timeout(tool));
    json_t *input = tool->input ? json_deep_copy(tool->input) : json_pack("{ss s{}}", "type", "object", "properties");
    return json_pack("{ss ss ss ss sI sb sb sb so sO*}", "name", tool->name, "description", tool->description, "owner",
                     tool->owner, "timeout", timeout, "timeout_ms", (json_int_t)tool_timeout(tool), "idempotent",
                     tool->idempotent, "writes", tool->policy.files.write.count > 0, "network", tool_uses_network(tool),
                     "input", input, "output_schema", tool->output_schema);
}
