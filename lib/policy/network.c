#include "lib/policy/network.h"

#include "lib/base/text.h"

// A deny rule that names no port denies them all. ANY_PORT is denied only by a rule that denies every port.
static bool denies(const HostRule *rule, const char *host, uint16_t port) {
    bool has_every_port = !rule->first_port || (rule->first_port == 1 && rule->last_port == UINT16_MAX);
    if (has_every_port)
        return host_rule_matches(rule, host, ANY_PORT);
    return port != ANY_PORT && host_rule_matches(rule, host, port);
}

static const Rule *find_denial(const Policy *policy, const char *host, uint16_t port) {
    for (size_t i = 0; i < policy->network.deny.count; i++)
        if (denies(policy->network.deny.items[i].host, host, port))
            return &policy->network.deny.items[i];
    return NULL;
}

// An IPv6 address may carry an IPv4 one inside it, and a rule against either denies it.
static const Rule *find_address_denial(const Policy *policy, const Address *address, uint16_t port) {
    const Address spellings[] = {*address, address_unwrap(address)};
    const Rule *rule = NULL;
    for (size_t i = 0; i < COUNT_OF(spellings) && !rule; i++) {
        char text[HOST_SIZE];
        address_format(&spellings[i], text);
        rule = find_denial(policy, text, port);
    }
    return rule;
}

HostDecision policy_judge_host(const Policy *policy, const char *host, uint16_t port) {
    if (policy->network.offline.number)
        return (HostDecision){HOST_OFFLINE};
    Address address;
    const Rule *denial =
        address_parse(host, &address) ? find_address_denial(policy, &address, port) : find_denial(policy, host, port);
    if (denial)
        return (HostDecision){HOST_DENIED, denial};
    const Rule *rule = rules_find_host(&policy->network.allow, host, port);
    return (HostDecision){rule ? HOST_ALLOWED : HOST_UNLISTED, rule};
}

HostDecision policy_judge_address(const Policy *policy, const char *host, const Address *address, uint16_t port) {
    const Rule *denial = find_address_denial(policy, address, port);
    if (denial)
        return (HostDecision){HOST_DENIED, denial};
    if (!address_is_private(address))
        return (HostDecision){HOST_ALLOWED};
    char text[HOST_SIZE];
    address_format(address, text);
    for (size_t i = 0; i < policy->network.allow.count; i++) {
        const HostRule *rule = policy->network.allow.items[i].host;
        // localhost:PORT opens that port to the name localhost, and not to every name that points there.
        bool names_address = rule->kind == HOST_NETWORK || host_rule_matches(rule, host, port);
        if (names_address && host_rule_matches(rule, text, port))
            return (HostDecision){HOST_ALLOWED, &policy->network.allow.items[i]};
    }
    return (HostDecision){HOST_PRIVATE};
}

char *policy_explain_host(HostDecision decision, const char *host, uint16_t port) {
    AUTO_FREE char *target = host_rule_for(host, port);
    AUTO_FREE char *word = text_quote_word(target);
    const Rule *rule = decision.rule;
    switch (decision.verdict) {
    case HOST_ALLOWED:
        if (!rule)
            return string_format("%s is allowed", target);
        return string_format("%s is allowed by \"%s\" in network.allow (%s)", target, rule->text, rule->layer.name);
    case HOST_DENIED:
        return string_format("%s is denied by \"%s\" in network.deny (%s); %s", target, rule->text, rule->layer.name,
                             rule->layer.kind == LAYER_CEILING ? "only an administrator can remove that rule"
                                                               : "deny beats allow, so remove that rule to reach it");
    case HOST_PRIVATE:
        return string_format("%s is a private address, which a name reaches only if the address is allowed too; "
                             "to allow it, add --allow %s",
                             target, word);
    case HOST_OFFLINE:
        return string_format("%s is not allowed, since the session is offline; remove --offline or network.offline",
                             target);
    case HOST_UNLISTED:
        break;
    }
    return string_format("%s is not in network.allow; to allow it, add --allow %s", target, word);
}
