// A policy as JSON, in three forms: a policy file, a table of rules, and the text that goes between programs.
#include <string.h>

#include "lib/policy/value.h"

static const char *const layer_kinds[] = {
    [LAYER_BASE] = "base",       [LAYER_PRESET] = "preset", [LAYER_USER] = "user",   [LAYER_UNTRUSTED] = "untrusted",
    [LAYER_PROJECT] = "project", [LAYER_FILE] = "file",     [LAYER_FLAGS] = "flags", [LAYER_CEILING] = "ceiling",
};

// Adds one rule to `result`, and takes `value` over. `entry` is NULL for a scalar.
typedef void Visitor(json_t *result, const char *name, const PolicyKey *key, const Rule *entry, json_t *value,
                     Layer layer);

static void visit_keys(const PolicyKey *table, const void *owner, const char *place, Visitor *visit, json_t *result);

static void visit_secrets(const PolicyKey *key, const SecretList *secrets, Visitor *visit, json_t *result) {
    for (size_t i = 0; i < secrets->count; i++) {
        const Secret *secret = &secrets->items[i];
        AUTO_FREE char *name = string_format("%s.%s", key->name, secret->name);
        visit(result, name, key, NULL, json_object(), secret->layer);
        AUTO_FREE char *place = string_format("%s.", name);
        visit_keys(secret_keys, secret, place, visit, result);
    }
}

// `owner` is a Policy or a Secret, and `place` is what precedes the names of its keys.
static void visit_keys(const PolicyKey *table, const void *owner, const char *place, Visitor *visit, json_t *result) {
    for (const PolicyKey *key = table; key->name; key++) {
        AUTO_FREE char *placed = place[0] ? string_format("%s%s", place, key->name) : NULL;
        const char *name = placed ? placed : key->name;
        if (key->kind == KEY_SECRETS) {
            visit_secrets(key, &((const Policy *)owner)->secrets, visit, result);
        } else if (key_is_list(key)) {
            const RuleList *rules = key_rules(key, owner);
            for (size_t i = 0; i < rules->count; i++) {
                const Rule *rule = &rules->items[i];
                visit(result, name, key, rule, value_write_entry(key, rule), rule->layer);
            }
        } else if (key_setting(key, owner)->present) {
            const Setting *setting = key_setting(key, owner);
            visit(result, name, key, NULL, value_write_setting(key, setting), setting->layer);
        }
    }
}

// The member of that name, which `make` makes if it is missing.
static json_t *member(json_t *object, const char *name, json_t *(*make)(void)) {
    if (!json_object_get(object, name))
        json_object_set_new(object, name, make());
    return json_object_get(object, name);
}

static void put_in_document(json_t *document, const char *name, const PolicyKey *key, const Rule *entry, json_t *value,
                            Layer layer) {
    AUTO_FREE char *names = string_copy(name);
    json_t *section = document;
    char *last = names;
    for (char *dot = strchr(last, '.'); dot; dot = strchr(last, '.')) {
        *dot = '\0';
        section = member(section, last, json_object);
        last = dot + 1;
    }
    if (!entry)
        json_object_set_new(section, last, value);
    else if (key->kind == KEY_MAP)
        json_object_set_new(member(section, last, json_object), entry->text, value);
    else
        json_array_append_new(member(section, last, json_array), value);
}

json_t *policy_to_document(const Policy *policy) {
    json_t *document = json_object();
    visit_keys(policy_keys, policy, "", put_in_document, document);
    return document;
}

static void put_in_rules(json_t *rules, const char *name, const PolicyKey *key, const Rule *entry, json_t *value,
                         Layer layer) {
    // A secret that is only named has no other row, yet it lets a session use a stored key.
    if (key->kind == KEY_SECRETS) {
        json_decref(value);
        value = json_string("brokered");
    }
    json_t *full = entry && key->kind == KEY_MAP ? json_sprintf("%s.%s", name, entry->text) : json_string(name);
    json_array_append_new(rules, json_pack("{s:o, s:o, s:o, s:s}", "key", full, "value", value, "layer",
                                           json_from_text(layer.name), "kind", layer_kinds[layer.kind]));
}

json_t *policy_to_rules(const Policy *policy) {
    json_t *rules = json_array();
    visit_keys(policy_keys, policy, "", put_in_rules, rules);
    return rules;
}

bool policy_uses_preset(const Policy *policy, const char *name) {
    AUTO_JSON *rules = policy_to_rules(policy);
    AUTO_FREE char *layer = string_format("preset %s", name);
    for (size_t i = 0; i < json_array_size(rules); i++)
        if (strcmp(json_text_at(json_array_get(rules, i), "layer"), layer) == 0)
            return true;
    return false;
}

// Each run of rules from one layer becomes [kind, name, document], so that reading them back keeps every list's order.
static void put_in_layers(json_t *layers, const char *name, const PolicyKey *key, const Rule *entry, json_t *value,
                          Layer layer) {
    json_t *run = json_array_get(layers, json_array_size(layers) - 1);
    bool is_same_layer = run && json_integer_value(json_array_get(run, 0)) == layer.kind &&
                         strcmp(json_string_value(json_array_get(run, 1)), layer.name) == 0;
    if (!is_same_layer) {
        run = json_pack("[i, o, {}]", (int)layer.kind, json_from_text(layer.name));
        json_array_append_new(layers, run);
    }
    put_in_document(json_array_get(run, 2), name, key, entry, value, layer);
}

char *policy_to_text(const Policy *policy) {
    AUTO_JSON *whole = json_pack("{s:i, s:[]}", "version", POLICY_VERSION, "layers");
    visit_keys(policy_keys, policy, "", put_in_layers, json_object_get(whole, "layers"));
    char *text = json_dumps(whole, JSON_COMPACT);
    return text ? text : string_copy("null");
}

bool policy_from_text(const char *text, Policy *policy, Error *error) {
    json_error_t failure;
    AUTO_JSON *whole = json_loads(text[0] ? text : "{}", JSON_REJECT_DUPLICATES, &failure);
    if (!whole)
        return error_set(error, "the policy is not JSON: %s", failure.text);
    const json_t *layers = json_object_get(whole, "layers");
    if (!layers)
        return policy_add_document(policy, whole, (Layer){LAYER_FLAGS, "flags"}, NULL, error);
    if (!json_is_array(layers) || json_integer_at(whole, "version") != POLICY_VERSION)
        return error_set(error, "the policy comes from another version of sandvault; run `sudo sandvault setup`");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        int kind = -1;
        const char *name = NULL;
        json_t *document = NULL;
        bool unpacked = json_unpack(json_array_get(layers, i), "[i, s, o!]", &kind, &name, &document) == 0;
        if (!unpacked || kind < 0 || kind >= (int)COUNT_OF(layer_kinds))
            return error_set(error, "the policy has a malformed layer");
        if (!policy_add_document(policy, document, (Layer){(LayerKind)kind, name}, NULL, error))
            return false;
    }
    return true;
}
