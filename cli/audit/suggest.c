#include "cli/audit/suggest.h"

#include <string.h>

#include "cli/redact/keys.h"
#include "lib/audit/event.h"
#include "lib/base/path.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/route.h"

typedef struct {
    const Denials *denials;
    const LoadedPolicy *loaded;
    StringList hosts, paths;
    json_t *secrets;
    StringList *notes;
} Suggestion;

// Takes `note` over.
static void add_note(Suggestion *suggestion, char *note) {
    AUTO_FREE char *owned = note;
    list_add_unique(suggestion->notes, owned);
}

static bool was_dialled(const Denials *denials, const char *host) {
    const char *name = NULL;
    json_t *denial = NULL;
    json_object_foreach(denials->records, name, denial)
        if (strcmp(json_text_at(denial, "host"), host) == 0 && json_integer_at(denial, "port"))
            return true;
    return false;
}

static bool is_private(const char *host) {
    if (strcmp(host, "localhost") == 0)
        return true;
    Address address;
    if (!address_parse(host, &address))
        return false;
    return address_is_private(&address);
}

static void suggest_host(Suggestion *suggestion, const json_t *denial) {
    const Policy *policy = &suggestion->loaded->policy;
    const char *refused_address = json_text_at(denial, "address");
    uint16_t port = (uint16_t)json_integer_at(denial, "port");
    char host[HOST_SIZE];
    if (!host_normalise(refused_address[0] ? refused_address : json_text_at(denial, "host"), host))
        return;
    // A look-up has no port. If the host was dialled too, that denial gives the narrower rule.
    if (port == ANY_PORT && was_dialled(suggestion->denials, host))
        return;
    AUTO_FREE char *rule = host_rule_for(host, port);
    HostDecision decision = policy_judge_host(policy, host, port);
    Error above = {0};
    if (decision.verdict == HOST_ALLOWED) {
        add_note(suggestion, string_format("left out: the policy now allows %s", rule));
    } else if (decision.verdict != HOST_UNLISTED) {
        AUTO_FREE char *reason = policy_explain_host(decision, host, port);
        add_note(suggestion, string_format("left out: %s", reason));
    } else if (route_find(policy, host, port).kind != ROUTE_NONE) {
        // An allow rule would open a way out that the policy has closed on purpose.
        add_note(suggestion, string_format("left out: %s", json_text_at(denial, "reason")));
    } else if (!ceiling_check_host(&suggestion->loaded->ceiling, host, port, &above)) {
        add_note(suggestion, string_format("left out: %s", above.message));
    } else {
        list_add_unique(&suggestion->hosts, rule);
        if (is_private(host))
            add_note(suggestion, string_format("take care: %s is on this machine or a private network", rule));
    }
}

// Whether the rule is well formed, new, and within the ceiling.
static bool can_add(const LoadedPolicy *loaded, const char *name, const char *rule, Error *error) {
    const Secret *secret = policy_find_secret(&loaded->policy, name);
    if (secret && rules_find(&secret->allow, rule))
        return error_set(error, "the policy now allows it");
    // The agent wrote the request, and a star in it would become a wildcard.
    if (strchr(rule, '*'))
        return error_set(error, "no exact rule matches it");
    AUTO_FREE char *text = policy_to_text(&loaded->policy);
    AUTO_FREE char *key = string_format("secrets.%s.allow", name);
    AUTO_JSON *rules = json_pack("[s]", rule);
    AUTO_POLICY Policy trial = {0};
    if (!policy_from_text(text, &trial, error))
        return false;
    if (!policy_add_value(&trial, key, rules, (Layer){LAYER_FLAGS, "suggested"}, error))
        return false;
    if (!secret)
        return true;
    return ceiling_apply(&loaded->ceiling, &trial, error);
}

static void suggest_request(Suggestion *suggestion, const json_t *denial) {
    const char *name = json_text_at(denial, "secret"), *reason = json_text_at(denial, "reason");
    AUTO_FREE char *rule = string_format("%s %s", json_text_at(denial, "method"), json_text_at(denial, "path"));
    Error error = {0};
    // Any other refusal, such as a spent budget, is not for a rule to lift.
    if (!strstr(reason, " is not in secrets.")) {
        add_note(suggestion, string_format("left out: %s", reason));
        return;
    }
    if (!can_add(suggestion->loaded, name, rule, &error)) {
        add_note(suggestion, string_format("left out: %s with %s: %s", rule, name, error.message));
        return;
    }
    if (!json_object_get(suggestion->secrets, name))
        json_object_set_new(suggestion->secrets, name, json_pack("{s[]}", "allow"));
    json_array_append_new(json_object_get(json_object_get(suggestion->secrets, name), "allow"), json_string(rule));
}

static bool is_shared_already(const Policy *policy, const char *path) {
    const RuleList *const lists[] = {&policy->files.read, &policy->files.write};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            if (path_below(path, lists[list]->items[i].text))
                return true;
    return false;
}

// What lies there may have changed since the session.
static void suggest_path(Suggestion *suggestion, const json_t *record) {
    const char *path = json_text_at(record, "path");
    Error above = {0};
    if (!json_text_at(record, "share")[0] || keys_may_lie_in(path))
        add_note(suggestion, string_format("left out: %s may hold keys, or is no file or folder", path));
    else if (is_shared_already(&suggestion->loaded->policy, path))
        add_note(suggestion, string_format("left out: the policy now shares %s", path));
    else if (!ceiling_check_share(&suggestion->loaded->ceiling, path, true, false, &above))
        add_note(suggestion, string_format("left out: %s", above.message));
    else
        list_add_unique(&suggestion->paths, path);
}

json_t *suggest_addition(const Denials *denials, const LoadedPolicy *loaded, StringList *notes) {
    AUTO_JSON *secrets = json_object();
    Suggestion suggestion = {.denials = denials, .loaded = loaded, .secrets = secrets, .notes = notes};
    const char *name = NULL;
    json_t *denial = NULL;
    json_object_foreach(denials->records, name, denial) {
        AuditEvent event = audit_event_find(json_text_at(denial, "event"));
        if (event == AUDIT_NETWORK_DENIED)
            suggest_host(&suggestion, denial);
        else if (event == AUDIT_FILE_MISSING)
            suggest_path(&suggestion, denial);
        else
            suggest_request(&suggestion, denial);
    }
    if (denials->unnamed)
        add_note(&suggestion, string_format("left out: %lld more denials, too many to name", denials->unnamed));
    AUTO_LIST StringList hosts = suggestion.hosts;
    list_sort(&hosts);
    AUTO_LIST StringList paths = suggestion.paths;
    json_t *addition = json_object();
    if (paths.count)
        json_object_set_new(addition, "files", json_pack("{so}", "read", json_from_list(&paths)));
    if (hosts.count)
        json_object_set_new(addition, "network", json_pack("{so}", "allow", json_from_list(&hosts)));
    if (json_object_size(secrets))
        json_object_set(addition, "secrets", secrets);
    return addition;
}
