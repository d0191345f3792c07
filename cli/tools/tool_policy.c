// A tool keeps what the project's policy forbids, and of what it grants only reading and harmless variables.
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "cli/tools/tool.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/keys.h"

static const char *const withheld[] = {
    "AWS_*",    "SSH_*", "AZURE_*", "ARM_*",  "GOOGLE_*", "GCP_*",     "CLOUDSDK_*", "GH_*",       "VAULT_*",
    "DOCKER_*", "GPG_*", "LD_*",    "DYLD_*", "*_TOKEN",  "*_API_KEY", "*_SECRET*",  "*PASSWORD*", "KUBECONFIG",
};

bool tool_withholds_variable(const char *name) {
    for (size_t i = 0; i < COUNT_OF(withheld); i++)
        if (fnmatch(withheld[i], name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

bool tool_uses_network(const Tool *tool) {
    const Policy *own = &tool->policy;
    return !own->network.offline.number &&
           (own->network.allow.count || own->secrets.count || own->network.unknown.number == UNKNOWN_ASK);
}

static void withhold(RuleList *variables) {
    for (size_t i = variables->count; i-- > 0;)
        if (tool_withholds_variable(variables->items[i].text))
            rules_remove(variables, &variables->items[i]);
}

static void drop_grants(Policy *policy) {
    rules_free(&policy->files.write);
    rules_free(&policy->network.allow);
    rules_free(&policy->network.publish);
    policy_remove_secrets(policy);
    policy->network.unknown = policy->nesting = policy->unconfined = policy->snapshot = (Setting){0};
}

// A limit or a switch of the tool's can tighten the project's, and cannot loosen it.
static void merge_key(const PolicyKey *key, const Policy *own, Policy *policy) {
    for (size_t i = 0; key_is_list(key) && i < key_rules(key, own)->count; i++) {
        const Rule *rule = &key_rules(key, own)->items[i];
        if (key->kind != KEY_LIST)
            rules_remove(key_rules(key, policy), rules_find(key_rules(key, policy), rule->text));
        rules_append(key_rules(key, policy), rule);
    }
    if (key_is_list(key) || key->kind == KEY_SECRETS || key->kind == KEY_TEXT)
        return;
    Setting *current = key_setting(key, policy), *wanted = key_setting(key, own);
    bool tightens = key->effect == EFFECT_LIMITS ? wanted->number < current->number : wanted->number > current->number;
    if (wanted->present && (!current->present || current->layer.kind == LAYER_BASE || tightens))
        *current = *wanted;
}

bool tool_restrict_policy(const Tool *tool, const char *project, LoadedPolicy *loaded, bool *writes, Error *error) {
    Policy *policy = &loaded->policy;
    Policy own = tool->policy;
    // What the manifest asks for above the ceiling is refused; a default is clamped.
    Layer layer = rules_find(&policy->tools, tool->name)->layer, by_default = {LAYER_BASE, "base"};
    own.limits.time = (Setting){true, tool_timeout(tool), NULL, tool->timeout_ms ? layer : by_default};
    if (tool->output_bytes)
        own.limits.output = (Setting){true, tool->output_bytes, NULL, layer};
    AUTO_JSON *document = policy_to_document(&tool->policy);
    const json_t *secrets = json_object_get(document, "secrets");
    drop_grants(policy);
    for (const PolicyKey *key = policy_keys; key->name; key++)
        merge_key(key, &own, policy);
    withhold(&policy->env.pass);
    withhold(&policy->env.set);
    if ((secrets && !policy_add_value(policy, "secrets", secrets, layer, error)) ||
        !policy_resolve_shares(policy, project, &loaded->warnings, error))
        return false;
    const Rule *whole = rules_find(&policy->files.write, project);
    *writes = whole != NULL;
    rules_remove(&policy->files.write, whole);
    rules_remove(&policy->files.read, rules_find(&policy->files.read, project));
    loaded->above_ceiling = !ceiling_apply(&loaded->ceiling, policy, error);
    return true;
}
