// Holding a policy to the ceiling.
#include "lib/policy/ceiling.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/files.h"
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

bool ceiling_check_share(const Policy *ceiling, const char *path, bool is_folder, bool writable, Error *error) {
    bool readable = !ceiling->files.read.present || holds_path(&ceiling->files.read, path);
    bool within = holds_path(&ceiling->files.write, path) || (writable ? !ceiling->files.write.present : readable);
    if (!within)
        return error_set(error, "%s is outside files.%s of " THE_CEILING "; %s", path, writable ? "write" : "read",
                         readable ? "it can be shared read-only, with --read or --read-only" : WHO_CAN_CHANGE);
    if (!ceiling->files.hide.count && !ceiling->files.protect.count)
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

bool ceiling_check_host(const Policy *ceiling, const char *host, uint16_t port, Error *error) {
    HostVerdict verdict = policy_judge_host(ceiling, host, port == ANY_PORT ? 443 : port).verdict;
    if (port == ANY_PORT && verdict != HOST_ALLOWED && policy_judge_host(ceiling, host, 80).verdict == HOST_ALLOWED)
        return true;
    if (verdict == HOST_ALLOWED || (verdict == HOST_UNLISTED && !ceiling->network.allow.present))
        return true;
    AUTO_FREE char *target = host_rule_for(host, port);
    return error_set(error, "%s is above " THE_CEILING "; " WHO_CAN_CHANGE, target);
}

// Appends what the caps leave of a rule, and says whether that is all that it asked for. A rule that names no port
// is content with either of its two.
static bool clamp_host(const RuleList *caps, const Rule *rule, RuleList *kept) {
    bool whole = false;
    for (size_t i = 0; i < caps->count; i++) {
        HostRule both;
        if (!host_rule_intersect(rule->host, caps->items[i].host, &both))
            continue;
        AUTO_FREE char *text = host_rule_format(&both);
        if (!rules_find(kept, text))
            rules_append(kept, &(Rule){text, NULL, &both, rule->layer});
        if (!rule->host->first_port)
            both.first_port = both.last_port = 0;
        AUTO_FREE char *as_asked = host_rule_format(&both);
        whole = whole || strcmp(as_asked, rule->text) == 0;
    }
    return whole;
}

static bool cap_paths(const PolicyKey *key, const Policy *ceiling, Policy *policy, Error *error) {
    RuleList *rules = key_rules(key, policy);
    for (size_t i = rules->count; i-- > 0;) {
        if (ceiling_check_share(ceiling, rules->items[i].text, true, rules == &policy->files.write, error))
            continue;
        if (layer_is_explicit(rules->items[i].layer))
            return false;
        rules_remove(rules, &rules->items[i]);
    }
    return true;
}

static bool cap_list(const PolicyKey *key, const RuleList *caps, RuleList *rules, Error *error) {
    if (!caps->present)
        return true;
    AUTO(rules_free) RuleList kept = {0};
    for (size_t i = 0; i < rules->count; i++) {
        const Rule *rule = &rules->items[i];
        bool whole = rule->host ? clamp_host(caps, rule, &kept) : rules_find(caps, rule->text) != NULL;
        if (whole && !rule->host)
            rules_append(&kept, rule);
        if (!whole && layer_is_explicit(rule->layer))
            return refuse(key->name, rule->text, rule->layer, error);
    }
    RuleList asked = *rules;
    *rules = kept;
    kept = asked;
    return true;
}

static void add_list(const PolicyKey *key, const RuleList *added, RuleList *rules) {
    for (size_t i = rules->count; i-- > 0;) {
        const Rule *rule = &rules->items[i];
        if (rule->layer.kind == LAYER_CEILING || (key->kind != KEY_LIST && rules_find(added, rule->text)))
            rules_remove(rules, rule);
    }
    for (size_t i = 0; i < added->count; i++)
        rules_append(rules, &added->items[i]);
}

static bool cap_setting(const PolicyKey *key, const Setting *cap, Setting *setting, Error *error) {
    bool same = setting->present && setting->number == cap->number &&
                (key->kind != KEY_TEXT || !cap->text || strcmp(setting->text, cap->text) == 0);
    bool within = key->effect == EFFECT_LIMITS      ? !key_is_unlimited(key, setting) && setting->number <= cap->number
                  : key->effect == EFFECT_RESTRICTS ? setting->number >= cap->number
                                                    : same;
    if (!cap->present || within)
        return true;
    if (setting->present && layer_is_explicit(setting->layer)) {
        AUTO_JSON *asked_value = value_write_setting(key, setting), *cap_value = value_write_setting(key, cap);
        AUTO_FREE char *asked = value_describe(asked_value), *allowed = value_describe(cap_value);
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

// A url that ends in .git is a repository by itself.
static bool check_url_adds_no_repository(const Secret *caps, const BaseUrl *url, Error *error) {
    return !caps || caps->url.present || !(caps->allow.present || caps->repositories.present) ||
           !text_ends_with(url->path, ".git") ||
           error_set(error, THE_CEILING " does not name the repository in its url; " WHO_CAN_CHANGE);
}

static bool cap_secret(const Policy *ceiling, Secret *secret, Error *error) {
    const Secret *caps = policy_find_secret(ceiling, secret->name);
    for (const PolicyKey *key = secret_keys; caps && key->name; key++) {
        // An empty list of a secret's sets no limit, so one cannot stay empty where the ceiling has that list.
        RuleList *rules = key_is_list(key) && key_rules(key, caps)->present ? key_rules(key, secret) : NULL;
        if (rules && rules->count == 0)
            add_list(key, key_rules(key, caps), rules);
        if (!cap_key(key, caps, secret, error))
            return false;
        if (rules && rules->count == 0)
            return error_set(error, THE_CEILING " leaves nothing of its \"%s\"; " WHO_CAN_CHANGE, key->name);
    }
    if (caps && caps->allow.present && !caps->repositories.present && secret->repositories.count)
        return error_set(error, THE_CEILING " limits its requests and names no repository; " WHO_CAN_CHANGE);
    if (caps && caps->repositories.present && !caps->allow.present && secret->allow.count)
        return error_set(error, THE_CEILING " limits its repositories and allows no other request; " WHO_CAN_CHANGE);
    BaseUrl url;
    return !secret->url.present ||
           (base_url_parse(secret->url.text, &url, error) && check_url_adds_no_repository(caps, &url, error) &&
            ceiling_check_host(ceiling, url.host, url.port, error));
}

static bool cap_secrets(const Policy *ceiling, Policy *policy, Error *error) {
    for (size_t i = policy->secrets.count; i-- > 0;) {
        Secret *secret = &policy->secrets.items[i];
        if (policy->network.offline.number || cap_secret(ceiling, secret, error))
            continue;
        if (layer_is_explicit(secret->layer))
            return error_wrap(error, "secrets.%s (%s)", secret->name, secret->layer.name);
        policy_remove_secret(policy, secret->name);
    }
    return true;
}

bool ceiling_apply(const Policy *ceiling, Policy *policy, Error *error) {
    for (const PolicyKey *key = policy_keys; key->name; key++) {
        bool within = key->kind == KEY_PATHS     ? cap_paths(key, ceiling, policy, error)
                      : key->kind == KEY_SECRETS ? cap_secrets(ceiling, policy, error)
                                                 : cap_key(key, ceiling, policy, error);
        if (!within)
            return false;
    }
    return true;
}
