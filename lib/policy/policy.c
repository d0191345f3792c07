// A policy's lists and secrets: finding, adding, removing and freeing their entries.
#include "lib/policy/policy.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/policy/keys.h"

bool layer_is_explicit(Layer layer) {
    return layer.kind != LAYER_BASE && layer.kind != LAYER_PRESET && layer.kind != LAYER_UNTRUSTED;
}

uint64_t policy_default_memory(void) {
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / 4 * 3;
}

uint64_t setting_or_default(const Setting *limit, uint64_t default_value) {
    bool only_lowers = limit->layer.kind == LAYER_UNTRUSTED || limit->layer.kind == LAYER_CEILING;
    if (!limit->present)
        return default_value;
    if (only_lowers && limit->number > default_value)
        return default_value;
    return limit->number;
}

void rules_append(RuleList *rules, const Rule *rule) {
    Rule copy = {.text = string_copy(rule->text), .value = json_incref(rule->value), .layer = rule->layer};
    if (rule->host) {
        copy.host = memory_allocate(1, sizeof *copy.host);
        *copy.host = *rule->host;
    }
    // The array doubles whenever the count is 0 or a power of two, so no capacity need be kept.
    if ((rules->count & (rules->count - 1)) == 0)
        rules->items = memory_resize(rules->items, 2 * rules->count + 1, sizeof *rules->items);
    rules->items[rules->count++] = copy;
    rules->present = true;
}

const Rule *rules_find(const RuleList *rules, const char *text) {
    for (size_t i = 0; i < rules->count; i++)
        if (strcmp(rules->items[i].text, text) == 0)
            return &rules->items[i];
    return NULL;
}

const Rule *rules_find_host(const RuleList *rules, const char *host, uint16_t port) {
    for (size_t i = 0; i < rules->count; i++)
        if (host_rule_matches(rules->items[i].host, host, port))
            return &rules->items[i];
    return NULL;
}

void rules_remove(RuleList *rules, const Rule *rule) {
    if (!rule)
        return;
    free(rule->text);
    free(rule->host);
    json_decref(rule->value);
    size_t index = (size_t)(rule - rules->items);
    rules->count--;
    memmove(&rules->items[index], rule + 1, (rules->count - index) * sizeof *rule);
}

void rules_free(RuleList *rules) {
    while (rules->count > 0)
        rules_remove(rules, &rules->items[rules->count - 1]);
    free(rules->items);
    *rules = (RuleList){0};
}

static void free_fields(const PolicyKey *table, void *owner) {
    for (const PolicyKey *key = table; key->name; key++) {
        if (key_is_list(key))
            rules_free(key_rules(key, owner));
        else if (key_holds_text(key))
            free(key_setting(key, owner)->text);
    }
}

Secret *policy_find_secret(const Policy *policy, const char *name) {
    for (size_t i = 0; i < policy->secrets.count; i++)
        if (strcmp(policy->secrets.items[i].name, name) == 0)
            return &policy->secrets.items[i];
    return NULL;
}

void policy_remove_secret(Policy *policy, const char *name) {
    Secret *secret = policy_find_secret(policy, name);
    if (!secret)
        return;
    free_fields(secret_keys, secret);
    free(secret->name);
    policy->secrets.count--;
    size_t following = policy->secrets.count - (size_t)(secret - policy->secrets.items);
    memmove(secret, secret + 1, following * sizeof *secret);
}

void policy_remove_secrets(Policy *policy) {
    while (policy->secrets.count)
        policy_remove_secret(policy, policy->secrets.items[0].name);
}

void policy_free(Policy *policy) {
    policy_remove_secrets(policy);
    free(policy->secrets.items);
    free_fields(policy_keys, policy);
    *policy = (Policy){0};
}
