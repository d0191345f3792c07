// Adding a layer to a policy: each key of a JSON document is found in the table of keys, checked, and merged in.
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/policy/value.h"

enum { MAX_ENTRIES = 5000, MAX_SECRETS = 64, MAX_LAYERS = 1024 };

// Where keys are being read into.
typedef struct {
    const PolicyKey *table;
    void *owner;       // a Policy or a Secret
    const char *place; // what precedes the table's names in a message: "" or "secrets.NAME."
    Layer layer;
    StringList *ignored; // gets the keys that an untrusted layer may not set; may be NULL
} Target;

// Rules are copied from one policy to another with their Layer, so each layer's name is stored once, here.
static StringList layer_names;

void policy_forget_layers(void) {
    list_free(&layer_names);
}

static bool intern_layer_name(Layer *layer, Error *error) {
    for (size_t i = 0; i < layer_names.count; i++) {
        if (strcmp(layer_names.items[i], layer->name) == 0) {
            layer->name = layer_names.items[i];
            return true;
        }
    }
    if (layer_names.count == MAX_LAYERS)
        return error_set(error, "a policy may have at most %d layers", MAX_LAYERS);
    list_add(&layer_names, layer->name);
    layer->name = layer_names.items[layer_names.count - 1];
    return true;
}

static void ignore(const Target *target, const PolicyKey *key) {
    if (target->ignored)
        list_add_unique(target->ignored, key->name);
}

static bool tightens(const PolicyKey *key, const Setting *current, const Setting *next) {
    if (key->effect == EFFECT_LIMITS)
        return key_is_unlimited(key, current) || next->number <= current->number;
    return key->effect == EFFECT_RESTRICTS && next->number >= current->number;
}

static bool add_setting(const Target *target, const PolicyKey *key, const json_t *value, Error *error) {
    Setting next;
    if (!value_read_setting(key, value, &next, error))
        return error_wrap(error, "%s%s", target->place, key->name);
    Setting *current = key_setting(key, target->owner);
    if (target->layer.kind == LAYER_UNTRUSTED && !tightens(key, current, &next)) {
        free(next.text);
        ignore(target, key);
        return true;
    }
    free(current->text);
    next.layer = target->layer;
    *current = next;
    return true;
}

static bool add_rule(const Target *target, const PolicyKey *key, const Rule *rule, Error *error) {
    if (target->layer.kind == LAYER_UNTRUSTED && key->effect != EFFECT_RESTRICTS) {
        ignore(target, key);
        return true;
    }
    RuleList *rules = key_rules(key, target->owner);
    // Patterns keep their order and their layer, since "!" undoes only what its own layer said before it.
    bool repeats_matter = key->kind == KEY_LIST && text_starts_with(key->name, "files.");
    Rule *same = repeats_matter ? NULL : (Rule *)rules_find(rules, rule->text);
    if (same) {
        json_decref(same->value);
        same->value = json_incref(rule->value);
        same->layer = rule->layer;
        return true;
    }
    if (rules->count == MAX_ENTRIES)
        return error_set(error, "over the limit of %d entries", MAX_ENTRIES);
    rules_append(rules, rule);
    return true;
}

static bool add_entry(const Target *target, const PolicyKey *key, const json_t *value, Error *error) {
    Rule rule = {.layer = target->layer};
    if (!value_read_entry(key, value, &rule, error))
        return false;
    bool added = add_rule(target, key, &rule, error);
    free(rule.text);
    free(rule.host);
    return added;
}

static bool add_list(const Target *target, const PolicyKey *key, const json_t *value, Error *error) {
    if (!json_is_array(value))
        return error_set(error, "%s%s: must be a list, in [ ]", target->place, key->name);
    key_rules(key, target->owner)->present = true;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!add_entry(target, key, json_array_get(value, i), error))
            return error_wrap(error, "%s%s[%zu]", target->place, key->name, i);
    return true;
}

static bool add_map(const Target *target, const PolicyKey *key, const json_t *value, Error *error) {
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach((json_t *)value, name, entry) {
        if (key->check && !key->check(name, entry, error))
            return error_wrap(error, "%s%s.%s", target->place, key->name, name);
        if (!add_rule(target, key, &(Rule){.text = (char *)name, .value = entry, .layer = target->layer}, error))
            return error_wrap(error, "%s%s.%s", target->place, key->name, name);
    }
    return true;
}

static bool add_section(const Target *target, const char *section, const json_t *object, Error *error);

static bool add_secret(Policy *policy, const char *name, const json_t *value, Layer layer, Error *error) {
    if (!key_check_variable(name, value, error))
        return error_wrap(error, "secrets");
    if (!json_is_object(value))
        return error_set(error, "secrets.%s: must be an object with a \"url\"; a policy never holds the value", name);
    Secret *secret = policy_find_secret(policy, name);
    if (!secret) {
        if (policy->secrets.count == MAX_SECRETS)
            return error_set(error, "secrets: over the limit of %d secrets", MAX_SECRETS);
        policy->secrets.items = memory_resize(policy->secrets.items, policy->secrets.count + 1, sizeof *secret);
        secret = &policy->secrets.items[policy->secrets.count++];
        *secret = (Secret){.name = string_copy(name)};
    }
    secret->layer = layer;
    AUTO_FREE char *place = string_format("secrets.%s.", name);
    Target target = {.table = secret_keys, .owner = secret, .place = place, .layer = layer};
    return add_section(&target, "", value, error);
}

// An untrusted layer's secrets are checked like any others, and then dropped.
static bool add_secrets(const Target *target, const PolicyKey *key, const json_t *value, Error *error) {
    AUTO_POLICY Policy discarded = {0};
    bool untrusted = target->layer.kind == LAYER_UNTRUSTED;
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach((json_t *)value, name, entry) {
        if (!add_secret(untrusted ? &discarded : target->owner, name, entry, target->layer, error))
            return false;
        if (untrusted)
            ignore(target, key);
    }
    return true;
}

static bool add_key(const Target *target, const PolicyKey *key, const json_t *value, Error *error) {
    bool takes_object = key->kind == KEY_MAP || key->kind == KEY_SECRETS;
    if (takes_object && !json_is_object(value))
        return error_set(error, "%s%s: must be an object, in { }", target->place, key->name);
    if (key->kind == KEY_MAP)
        return add_map(target, key, value, error);
    if (key->kind == KEY_SECRETS)
        return add_secrets(target, key, value, error);
    if (key_is_list(key))
        return add_list(target, key, value, error);
    return add_setting(target, key, value, error);
}

// The names that may stand in `section`, which is "" or ends with a dot.
static void list_names(const PolicyKey *table, const char *section, StringList *names) {
    for (const PolicyKey *key = table; key->name; key++) {
        if (!text_starts_with(key->name, section))
            continue;
        const char *rest = key->name + strlen(section);
        AUTO_FREE char *name = string_format("%.*s", (int)strcspn(rest, "."), rest);
        list_add_unique(names, name);
    }
}

static bool refuse_key(const Target *target, const char *section, const char *name, Error *error) {
    AUTO_LIST StringList known = {0};
    list_names(target->table, section, &known);
    for (const PolicyKey *key = target->table; key->name; key++) {
        const char *dot = strrchr(key->name, '.');
        if (dot && (strcmp(dot + 1, name) == 0 || strcmp(key->name, name) == 0))
            return error_set(error, "%s%s%s: unknown key; \"%s\" belongs inside \"%.*s\"", target->place, section, name,
                             dot + 1, (int)(dot - key->name), key->name);
    }
    const char *nearest = text_nearest(name, &known);
    if (nearest)
        return error_set(error, "%s%s%s: unknown key; did you mean \"%s\"?", target->place, section, name, nearest);
    AUTO_FREE char *listed = list_join(&known, ", ");
    return error_set(error, "%s%s%s: unknown key; the keys here are %s", target->place, section, name, listed);
}

// `section` ends with a dot.
static bool has_section(const PolicyKey *table, const char *section) {
    for (const PolicyKey *key = table; key->name; key++)
        if (text_starts_with(key->name, section))
            return true;
    return false;
}

static bool add_member(const Target *target, const char *section, const char *name, const json_t *value, Error *error) {
    if (strchr(name, '.'))
        return refuse_key(target, section, name, error);
    AUTO_FREE char *full = string_format("%s%s", section, name);
    const PolicyKey *key = key_find(target->table, full);
    if (key)
        return add_key(target, key, value, error);
    AUTO_FREE char *inner = string_format("%s.", full);
    if (!has_section(target->table, inner))
        return refuse_key(target, section, name, error);
    if (!json_is_object(value))
        return error_set(error, "%s%s: must be an object, in { }", target->place, full);
    return add_section(target, inner, value, error);
}

static bool add_section(const Target *target, const char *section, const json_t *object, Error *error) {
    bool is_top = target->table == policy_keys && !section[0];
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)object, name, value) {
        if (is_top && strcmp(name, "$schema") == 0)
            continue;
        if (is_top && strcmp(name, "version") == 0) {
            if (json_number_value(value) != POLICY_VERSION)
                return error_set(error, "version: this sandvault reads version %d alone", POLICY_VERSION);
            continue;
        }
        if (!add_member(target, section, name, value, error))
            return false;
    }
    return true;
}

bool policy_add_document(Policy *policy, const json_t *document, Layer layer, StringList *ignored, Error *error) {
    if (!json_is_object(document))
        return error_set(error, "a policy must be an object, in { }");
    if (!intern_layer_name(&layer, error))
        return false;
    Target target = {.table = policy_keys, .owner = policy, .place = "", .layer = layer, .ignored = ignored};
    return add_section(&target, "", document, error);
}

bool policy_add_value(Policy *policy, const char *key, const json_t *value, Layer layer, Error *error) {
    AUTO_LIST StringList names = {0};
    list_split(&names, key, '.');
    AUTO_JSON *document = json_incref((json_t *)value);
    for (size_t i = names.count; i > 0; i--)
        document = json_pack("{s:o}", names.items[i - 1], document);
    return policy_add_document(policy, document, layer, NULL, error);
}

bool policy_add(Policy *policy, const char *key, const char *text, Layer layer, Error *error) {
    AUTO_JSON *value = json_string(text);
    if (!value)
        return error_set(error, "%s: '%s' is not UTF-8", key, text);
    const PolicyKey *known = key_find(policy_keys, key);
    if (!known || !key_is_list(known) || known->kind == KEY_MAP)
        return policy_add_value(policy, key, value, layer, error);
    if (!intern_layer_name(&layer, error))
        return false;
    Target target = {.table = policy_keys, .owner = policy, .place = "", .layer = layer};
    if (!add_entry(&target, known, value, error))
        return error_wrap(error, "%s", key);
    return true;
}
