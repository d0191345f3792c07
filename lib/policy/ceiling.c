// Capping a policy by the ceiling. What the person asked for above it is refused, and a default is clamped in silence.
#include "lib/policy/ceiling.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/files.h"
#include "lib/policy/git_remote.h"
#include "lib/policy/network.h"
#include "lib/policy/value.h"

#define THE_CEILING "the administrator's ceiling"
#define WHO_CAN_CHANGE "only an administrator can change " LAYOUT_CEILING

static bool refuse(const char *key, const char *asked, Layer layer, Error *error) {
    return error_set(error, "%s in %s (%s) is above " THE_CEILING "; " WHO_CAN_CHANGE, asked, key, layer.name);
}

static bool holds_path(const RuleList *folders, const char *path) {
    for (size_t i = 0; i < folders->count; i++)
        if (path_below(path, folders->items[i].text))
            return true;
    return false;
}

// A list that the ceiling does not have caps nothing. What may be written may also be read.
static bool check_share_lists(const Policy *ceiling, const char *path, bool writable, Error *error) {
    if (holds_path(&ceiling->files.write, path))
        return true;
    bool may_read = !ceiling->files.read.present || holds_path(&ceiling->files.read, path);
    bool may_write = !ceiling->files.write.present;
    if (writable ? may_write : may_read)
        return true;
    return error_set(error, "%s is outside files.%s of " THE_CEILING "; %s", path, writable ? "write" : "read",
                     may_read ? "it can be shared read-only, with --read or --read-only" : WHO_CAN_CHANGE);
}

bool ceiling_check_share(const Policy *ceiling, const char *path, bool is_folder, bool writable, Error *error) {
    if (!check_share_lists(ceiling, path, writable, error))
        return false;
    if (!ceiling->files.hide.count && !ceiling->files.redact.count && !ceiling->files.protect.count)
        return true;
    AUTO_FILE_RULES FileRules rules = {0};
    files_compile(ceiling, &(FilePlaces){0}, &rules);
    FileVerdict verdict = files_judge(&rules, path, is_folder);
    if (verdict.hidden)
        return error_set(error, "%s is hidden by \"%s\" in " THE_CEILING "; " WHO_CAN_CHANGE, path,
                         verdict.hidden->text);
    if (verdict.protected && writable)
        return error_set(error,
                         "%s is protected by \"%s\" in " THE_CEILING "; it can be shared read-only, with --read "
                         "or --read-only",
                         path, verdict.protected->text);
    return true;
}

bool ceiling_lists_hosts(const Policy *ceiling) {
    return ceiling->network.allow.present || ceiling->network.read.present;
}

bool ceiling_check_host(const Policy *ceiling, const char *host, uint16_t port, Error *error) {
    HostVerdict verdict = policy_judge_host(ceiling, host, port == ANY_PORT ? HTTPS_PORT : port).verdict;
    if (verdict == HOST_ALLOWED)
        return true;
    if (port == ANY_PORT && policy_judge_host(ceiling, host, HTTP_PORT).verdict == HOST_ALLOWED)
        return true;
    if (verdict == HOST_UNLISTED && !ceiling_lists_hosts(ceiling))
        return true;
    AUTO_FREE char *target = host_rule_for(host, port);
    return error_set(error, "%s is above " THE_CEILING "; " WHO_CAN_CHANGE, target);
}

// Appends to `kept` what the caps leave of a rule, and returns whether that is all that it asked for. A rule that names
// no port stands for 80 and 443, and counts as whole if either is left.
static bool clamp_host(const RuleList *caps, const Rule *rule, RuleList *kept) {
    bool is_whole = false;
    for (size_t i = 0; i < caps->count; i++) {
        HostRule both;
        if (!host_rule_intersect(rule->host, caps->items[i].host, &both))
            continue;
        AUTO_FREE char *text = host_rule_format(&both);
        if (!rules_find(kept, text))
            rules_append(kept, &(Rule){.text = text, .host = &both, .layer = rule->layer});
        if (!rule->host->first_port) {
            both.first_port = 0;
            both.last_port = 0;
        }
        AUTO_FREE char *as_asked = host_rule_format(&both);
        if (strcmp(as_asked, rule->text) == 0)
            is_whole = true;
    }
    return is_whole;
}

// The same for an entry of any list.
static bool clamp_rule(const PolicyKey *key, const RuleList *caps, const Rule *rule, RuleList *kept) {
    if (rule->host)
        return clamp_host(caps, rule, kept);
    bool is_remote = key->check == git_remote_check_entry;
    if (is_remote ? !git_remotes_find(caps, rule->text) : !rules_find(caps, rule->text))
        return false;
    rules_append(kept, rule);
    return true;
}

static bool cap_paths(const PolicyKey *key, const Policy *ceiling, Policy *policy, Error *error) {
    RuleList *rules = key_rules(key, policy);
    bool writable = rules == &policy->files.write;
    for (size_t i = rules->count; i-- > 0;) {
        if (ceiling_check_share(ceiling, rules->items[i].text, true, writable, error))
            continue;
        if (layer_is_explicit(rules->items[i].layer))
            return false;
        rules_remove(rules, &rules->items[i]);
    }
    return true;
}

bool ceiling_limits_reach(const Policy *ceiling) {
    const RuleList *const lists[] = {&ceiling->files.read,   &ceiling->files.write,   &ceiling->files.hide,
                                     &ceiling->files.redact, &ceiling->files.protect, &ceiling->network.allow,
                                     &ceiling->network.read, &ceiling->network.deny,  &ceiling->network.publish};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (lists[i]->present)
            return true;
    return ceiling->network.offline.number;
}

// A socket or a device can lead around any rule on files and hosts. So a ceiling that has such rules allows only those
// that it lists.
static bool cap_sockets_or_devices(const PolicyKey *key, const Policy *ceiling, Policy *policy, Error *error) {
    const RuleList *caps = key_rules(key, ceiling);
    if (!caps->present && !ceiling_limits_reach(ceiling))
        return true;
    RuleList *rules = key_rules(key, policy);
    for (size_t i = rules->count; i-- > 0;) {
        const Rule *rule = &rules->items[i];
        if (path_is_plain(rule->text) && holds_path(caps, rule->text))
            continue;
        if (layer_is_explicit(rule->layer))
            return refuse(key->name, rule->text, rule->layer, error);
        rules_remove(rules, rule);
    }
    return true;
}

static bool cap_list(const PolicyKey *key, const RuleList *caps, RuleList *rules, Error *error) {
    if (!caps->present)
        return true;
    AUTO(rules_free) RuleList kept = {0};
    for (size_t i = 0; i < rules->count; i++) {
        const Rule *rule = &rules->items[i];
        bool is_whole = clamp_rule(key, caps, rule, &kept);
        if (!is_whole && layer_is_explicit(rule->layer))
            return refuse(key->name, rule->text, rule->layer, error);
    }
    rules_free(rules);
    *rules = kept;
    kept = (RuleList){0};
    return true;
}

// Keeps a list of hosts to those that the ceiling lets anything be sent to.
static bool cap_open_hosts(const PolicyKey *key, const Policy *ceiling, RuleList *rules, Error *error) {
    RuleList caps = ceiling->network.allow; // a shallow copy, which is only read
    caps.present = ceiling_lists_hosts(ceiling);
    return cap_list(key, &caps, rules, error);
}

// A default that allows a host which the ceiling has only for reading becomes a rule for reading.
static bool cap_allowed_hosts(const PolicyKey *key, const Policy *ceiling, Policy *policy, Error *error) {
    RuleList *allowed = &policy->network.allow;
    for (size_t i = 0; i < allowed->count; i++)
        if (!layer_is_explicit(allowed->items[i].layer))
            clamp_host(&ceiling->network.read, &allowed->items[i], &policy->network.read);
    return cap_open_hosts(key, ceiling, allowed, error);
}

// What may be allowed may also be read.
static bool cap_read_hosts(const PolicyKey *key, const Policy *ceiling, Policy *policy, Error *error) {
    AUTO(rules_free) RuleList caps = {.present = ceiling_lists_hosts(ceiling)};
    for (size_t i = 0; i < ceiling->network.allow.count; i++)
        rules_append(&caps, &ceiling->network.allow.items[i]);
    for (size_t i = 0; i < ceiling->network.read.count; i++)
        rules_append(&caps, &ceiling->network.read.items[i]);
    return cap_list(key, &caps, &policy->network.read, error);
}

// A tunnel carries anything, so it cannot lead to a host that the ceiling has only for reading.
static bool cap_tunnels(const PolicyKey *key, const Policy *ceiling, Policy *policy, Error *error) {
    if (!cap_list(key, &ceiling->network.tunnel, &policy->network.tunnel, error))
        return false;
    return cap_open_hosts(key, ceiling, &policy->network.tunnel, error);
}

// Appends the ceiling's own entries. Any that claim to be the ceiling's already are removed first: the CLI has applied
// the ceiling once before the supervisor does, and a caller could claim that layer for anything.
static void add_list(const PolicyKey *key, const RuleList *added, RuleList *rules) {
    for (size_t i = rules->count; i-- > 0;) {
        const Rule *rule = &rules->items[i];
        bool is_replaced = key->kind != KEY_LIST && rules_find(added, rule->text);
        if (rule->layer.kind == LAYER_CEILING || is_replaced)
            rules_remove(rules, rule);
    }
    for (size_t i = 0; i < added->count; i++)
        rules_append(rules, &added->items[i]);
}

// `cap` is present.
static bool is_within_cap(const PolicyKey *key, const Setting *cap, const Setting *setting) {
    if (key->effect == EFFECT_LIMITS)
        return !key_is_unlimited(key, setting) && setting->number <= cap->number;
    if (key->effect == EFFECT_RESTRICTS)
        return setting->number >= cap->number;
    if (!setting->present)
        return false;
    if (key_holds_text(key))
        return strcmp(setting->text, cap->text) == 0;
    return setting->number == cap->number;
}

static char *describe_setting(const PolicyKey *key, const Setting *setting) {
    AUTO_JSON *value = value_write_setting(key, setting);
    return value_describe(value);
}

static bool cap_setting(const PolicyKey *key, const Setting *cap, Setting *setting, Error *error) {
    if (!cap->present || is_within_cap(key, cap, setting))
        return true;
    if (setting->present && layer_is_explicit(setting->layer)) {
        AUTO_FREE char *asked = describe_setting(key, setting);
        AUTO_FREE char *allowed = describe_setting(key, cap);
        return error_set(error, "%s is %s (%s), but " THE_CEILING " has %s; " WHO_CAN_CHANGE, key->name, asked,
                         setting->layer.name, allowed);
    }
    free(setting->text);
    *setting = *cap;
    setting->text = cap->text ? string_copy(cap->text) : NULL;
    return true;
}

static bool cap_key(const PolicyKey *key, const void *caps, void *owner, Error *error) {
    if (!key_is_list(key))
        return cap_setting(key, key_setting(key, caps), key_setting(key, owner), error);
    if (key->effect == EFFECT_GRANTS)
        return cap_list(key, key_rules(key, caps), key_rules(key, owner), error);
    add_list(key, key_rules(key, caps), key_rules(key, owner));
    return true;
}

// In a secret an empty list sets no limit. So where the ceiling has the list, an empty one starts as the ceiling's, and
// must not end up empty.
static bool cap_secret_key(const PolicyKey *key, const Secret *caps, Secret *secret, Error *error) {
    // With no `hosts` a secret has none, so that list is capped like any other.
    bool is_capped_list = key->kind == KEY_LIST && key_rules(key, caps)->present;
    if (!is_capped_list)
        return cap_key(key, caps, secret, error);
    RuleList *rules = key_rules(key, secret);
    if (rules->count == 0)
        add_list(key, key_rules(key, caps), rules);
    if (!cap_key(key, caps, secret, error))
        return false;
    if (rules->count == 0)
        return error_set(error, THE_CEILING " leaves nothing of its \"%s\"; " WHO_CAN_CHANGE, key->name);
    return true;
}

// "allow" and "repositories" each open requests, so a ceiling that has only one of them forbids the other.
static bool cap_secret_keys(const Secret *caps, Secret *secret, Error *error) {
    for (const PolicyKey *key = secret_keys; key->name; key++)
        if (!cap_secret_key(key, caps, secret, error))
            return false;
    if (caps->allow.present && !caps->repositories.present && secret->repositories.count)
        return error_set(error, THE_CEILING " limits its requests and names no repository; " WHO_CAN_CHANGE);
    if (caps->url.present && !caps->hosts.present && secret->hosts.count)
        return error_set(error, THE_CEILING " sets its url and names no other host; " WHO_CAN_CHANGE);
    if (caps->repositories.present && !caps->allow.present && secret->allow.count)
        return error_set(error, THE_CEILING " limits its repositories and allows no other request; " WHO_CAN_CHANGE);
    return true;
}

// A url that ends in .git opens that repository. Where the ceiling limits the secret's requests, that would get around
// the limit, unless the url is the ceiling's own.
static bool url_adds_repository(const Secret *caps, const BaseUrl *url) {
    bool limits_requests = caps->allow.present || caps->repositories.present;
    return limits_requests && !caps->url.present && text_ends_with(url->path, ".git");
}

static bool cap_secret(const Policy *ceiling, Secret *secret, Error *error) {
    const Secret *caps = policy_find_secret(ceiling, secret->name);
    if (caps && !cap_secret_keys(caps, secret, error))
        return false;
    if (!cap_open_hosts(key_find(secret_keys, "hosts"), ceiling, &secret->hosts, error))
        return false;
    if (!secret->url.present)
        return true;
    BaseUrl url;
    if (!base_url_parse(secret->url.text, &url, error))
        return false;
    if (caps && url_adds_repository(caps, &url))
        return error_set(error, THE_CEILING " does not name the repository in its url; " WHO_CAN_CHANGE);
    return ceiling_check_host(ceiling, url.host, url.port, error);
}

static bool cap_secrets(const Policy *ceiling, Policy *policy, Error *error) {
    // An offline session uses no secret.
    if (policy->network.offline.number)
        return true;
    for (size_t i = policy->secrets.count; i-- > 0;) {
        Secret *secret = &policy->secrets.items[i];
        if (cap_secret(ceiling, secret, error))
            continue;
        if (layer_is_explicit(secret->layer))
            return error_wrap(error, "secrets.%s (%s)", secret->name, secret->layer.name);
        policy_remove_secret(policy, secret->name);
    }
    return true;
}

static bool cap_policy_key(const PolicyKey *key, const Policy *ceiling, Policy *policy, Error *error) {
    const RuleList *rules = key_is_list(key) ? key_rules(key, policy) : NULL;
    if (rules == &policy->network.allow)
        return cap_allowed_hosts(key, ceiling, policy, error);
    if (rules == &policy->network.read)
        return cap_read_hosts(key, ceiling, policy, error);
    if (rules == &policy->network.tunnel)
        return cap_tunnels(key, ceiling, policy, error);
    if (rules == &policy->files.sockets || rules == &policy->files.devices)
        return cap_sockets_or_devices(key, ceiling, policy, error);
    if (key->kind == KEY_PATHS)
        return cap_paths(key, ceiling, policy, error);
    if (key->kind == KEY_SECRETS)
        return cap_secrets(ceiling, policy, error);
    return cap_key(key, ceiling, policy, error);
}

bool ceiling_apply(const Policy *ceiling, Policy *policy, Error *error) {
    for (const PolicyKey *key = policy_keys; key->name; key++)
        if (!cap_policy_key(key, ceiling, policy, error))
            return false;
    return true;
}
