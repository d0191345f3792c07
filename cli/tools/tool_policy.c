// The policy of one tool call. It keeps every restriction of the project's policy, but of the project's grants only
// the files to read and the variables that hold no credential. The tool's own policy is added to that.
#include <stdlib.h>
#include <string.h>

#include "cli/tools/tool.h"
#include "lib/base/wildcard.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/keys.h"

static const char *const withheld[] = {
    "AWS_*",    "SSH_*", "AZURE_*", "ARM_*",  "GOOGLE_*", "GCP_*",     "CLOUDSDK_*", "GH_*",       "VAULT_*",
    "DOCKER_*", "GPG_*", "LD_*",    "DYLD_*", "*_TOKEN",  "*_API_KEY", "*_SECRET*",  "*PASSWORD*", "KUBECONFIG",
};

bool tool_withholds_variable(const char *name) {
    return wildcard_any_matches(withheld, COUNT_OF(withheld), name, FNM_CASEFOLD);
}

bool tool_uses_network(const Tool *tool) {
    const Policy *own = &tool->policy;
    return !own->network.offline.number && (own->network.allow.count || own->network.read.count || own->secrets.count ||
                                            own->git.remotes.count || own->network.unknown.number == UNKNOWN_ASK);
}

static void withhold(RuleList *variables) {
    for (size_t i = variables->count; i-- > 0;)
        if (tool_withholds_variable(variables->items[i].text))
            rules_remove(variables, &variables->items[i]);
}

static void drop_grants(Policy *policy) {
    rules_free(&policy->files.write);
    rules_free(&policy->files.sockets);
    rules_free(&policy->files.devices);
    rules_free(&policy->network.allow);
    rules_free(&policy->network.read);
    rules_free(&policy->network.tunnel);
    rules_free(&policy->network.publish);
    policy_remove_secrets(policy);
    rules_free(&policy->git.remotes);
    policy->git.sign = (Setting){0};
    policy->network.unknown = (Setting){0};
    policy->nesting = (Setting){0};
    policy->unconfined = (Setting){0};
    policy->simulator = (Setting){0};
    policy->snapshot = (Setting){0};
    policy->gpu = (Setting){0};
}

// On macOS a session shares /tmp and loopback with the machine. A tool does so only if its own policy asks.
static void make_strict(Setting *setting) {
    if (!setting->number)
        *setting = (Setting){.present = true, .number = 1, .layer = {LAYER_BASE, "base"}};
}

static void merge_list(const PolicyKey *key, const RuleList *own, RuleList *rules) {
    for (size_t i = 0; i < own->count; i++) {
        // A plain list may hold patterns, whose order and repeats matter. In any other, an entry replaces its namesake.
        if (key->kind != KEY_LIST)
            rules_remove(rules, rules_find(rules, own->items[i].text));
        rules_append(rules, &own->items[i]);
    }
}

// A tool's limit or switch replaces a default. One that the project has set, it can only tighten.
static void merge_setting(const PolicyKey *key, const Setting *wanted, Setting *current) {
    if (!wanted->present)
        return;
    bool is_default = !current->present || current->layer.kind == LAYER_BASE;
    bool tightens = key->effect == EFFECT_LIMITS ? wanted->number < current->number : wanted->number > current->number;
    if (is_default || tightens)
        *current = *wanted;
}

static bool merge_own_policy(const Tool *tool, Policy *policy, Error *error) {
    Layer layer = rules_find(&policy->tools, tool->name)->layer;
    // The ceiling refuses a timeout that the manifest asks for, but clamps one that counts as the base's default.
    Layer timeout_layer = tool->timeout_ms ? layer : (Layer){LAYER_BASE, "base"};
    Policy own = tool->policy; // a shallow copy, which is only read
    own.limits.time = (Setting){.present = true, .number = tool_timeout(tool), .layer = timeout_layer};
    if (tool->output_bytes)
        own.limits.output = (Setting){.present = true, .number = tool->output_bytes, .layer = layer};
    for (const PolicyKey *key = policy_keys; key->name; key++) {
        if (key_is_list(key))
            merge_list(key, key_rules(key, &own), key_rules(key, policy));
        else if (key->kind != KEY_SECRETS && key->kind != KEY_TEXT)
            merge_setting(key, key_setting(key, &own), key_setting(key, policy));
    }
    AUTO_JSON *document = policy_to_document(&tool->policy);
    const json_t *secrets = json_object_get(document, "secrets");
    if (!secrets)
        return true;
    return policy_add_value(policy, "secrets", secrets, layer, error);
}

bool tool_restrict_policy(const Tool *tool, const char *project, LoadedPolicy *loaded, bool *writes, Error *error) {
    Policy *policy = &loaded->policy;
    drop_grants(policy);
    make_strict(&policy->files.strict_tmp);
    make_strict(&policy->network.strict_ports);
    if (!merge_own_policy(tool, policy, error))
        return false;
    withhold(&policy->env.pass);
    withhold(&policy->env.set);
    if (!policy_resolve_shares(policy, project, &loaded->warnings, error))
        return false;
    // The session shares the project itself, so no rule for it stays in the lists.
    const Rule *whole = rules_find(&policy->files.write, project);
    *writes = whole != NULL;
    rules_remove(&policy->files.write, whole);
    rules_remove(&policy->files.read, rules_find(&policy->files.read, project));
    // A request above the ceiling still goes to the supervisor, so that its refusal is in the audit log.
    loaded->above_ceiling = !ceiling_apply(&loaded->ceiling, policy, error);
    return true;
}
