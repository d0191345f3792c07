#include "helper/gateway/access.h"

#include <pthread.h>
#include <string.h>

#include "helper/gateway/channel.h"
#include "helper/gateway/settings.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/policy/network.h"

// The lock guards the two lists: network.allow followed by the grants, and when each of those rules expires.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static RuleList allowed;
static int64_t *expiries;

// Takes the place of a grant that has expired.
static const HostRule matches_nothing = {.kind = HOST_NAME};

// The lock must be held.
static void add_rule(const Rule *rule, int64_t expiry) {
    rules_append(&allowed, rule);
    expiries = memory_resize(expiries, allowed.count, sizeof *expiries);
    expiries[allowed.count - 1] = expiry;
}

// The lock must be held. Copies the policy's rules on the first call, and disables each grant that has expired.
static void refresh_allowed(void) {
    const RuleList *from_policy = &gateway_settings.policy.network.allow;
    while (allowed.count < from_policy->count)
        add_rule(&from_policy->items[allowed.count], NO_DEADLINE);
    for (size_t i = from_policy->count; i < allowed.count; i++)
        if (expiries[i] <= clock_now_ms())
            *allowed.items[i].host = matches_nothing;
}

// Judges `address` if there is one, and otherwise the name. The decision points to the rule that made it. Callers may
// read that only if it is a deny rule, since a later grant can move the allow rules in memory.
static HostDecision judge(const Endpoint *endpoint, const Address *address) {
    pthread_mutex_lock(&lock);
    refresh_allowed();
    // A shallow copy, which is not freed.
    Policy policy = gateway_settings.policy;
    policy.network.allow = allowed;
    HostDecision decision = address ? policy_judge_address(&policy, endpoint->host, address, endpoint->port)
                                    : policy_judge_host(&policy, endpoint->host, endpoint->port);
    pthread_mutex_unlock(&lock);
    return decision;
}

static bool is_quiet(const Endpoint *endpoint) {
    const RuleList *quiet = &gateway_settings.policy.network.quiet;
    for (size_t i = 0; i < quiet->count; i++)
        if (host_rule_matches(quiet->items[i].host, endpoint->host, endpoint->port))
            return true;
    return false;
}

static bool would_ask(const Endpoint *endpoint, HostDecision decision) {
    return decision.verdict == HOST_UNLISTED && gateway_settings.policy.network.unknown.number == UNKNOWN_ASK &&
           !is_quiet(endpoint);
}

// Reports the denial, and fills in the error, which is written for the agent to read. Returns false.
static bool deny(const Denial *denial, const char *reason, Error *error) {
    channel_report_denial(denial, reason);
    const char *host = denial->address ? denial->address : denial->endpoint->host;
    AUTO_FREE char *rule = host_rule_for(host, denial->endpoint->port);
    AUTO_FREE char *word = text_quote_word(rule);
    return http_error(error, 403,
                      "%s.\nThis block is deliberate: it is the sandbox's policy, not a fault of the network.\n"
                      "To ask the person for access, run: sandvault ask --allow %s",
                      reason, word);
}

// A secret for this host that has a url_env, or NULL.
static const Secret *find_secret_for(const Endpoint *endpoint) {
    const SecretList *secrets = &gateway_settings.policy.secrets;
    for (size_t i = 0; i < secrets->count; i++) {
        const Secret *secret = &secrets->items[i];
        if (!secret->url_env.text)
            continue;
        BaseUrl url;
        if (!base_url_parse(secret->url.text, &url, &(Error){0}))
            continue;
        if (strcmp(url.host, endpoint->host) == 0)
            return secret;
    }
    return NULL;
}

static bool deny_host(const Endpoint *endpoint, HostDecision decision, Error *error) {
    Denial denial = {.endpoint = endpoint, .quiet = is_quiet(endpoint)};
    AUTO_FREE char *why = policy_explain_host(decision, endpoint->host, endpoint->port);
    const Secret *secret = decision.verdict == HOST_UNLISTED ? find_secret_for(endpoint) : NULL;
    if (!secret)
        return deny(&denial, why, error);
    // The program has ignored the secret's url_env. Allowing the host would not help: it would get the placeholder.
    AUTO_FREE char *reason = string_format("%s (but %s works only at $%s)", why, secret->name, secret->url_env.text);
    return deny(&denial, reason, error);
}

bool access_precheck(const Endpoint *endpoint, Error *error) {
    HostDecision decision = judge(endpoint, NULL);
    if (decision.verdict == HOST_ALLOWED || would_ask(endpoint, decision))
        return true;
    return deny_host(endpoint, decision, error);
}

bool access_has_rule(const Endpoint *endpoint) {
    HostVerdict verdict = judge(endpoint, NULL).verdict;
    return verdict == HOST_ALLOWED || verdict == HOST_DENIED;
}

bool access_check_name(const char *name) {
    Endpoint endpoint = {.port = ANY_PORT};
    memcpy(endpoint.host, name, strlen(name) + 1);
    return access_precheck(&endpoint, &(Error){0});
}

bool access_check(const Endpoint *endpoint, Error *error) {
    HostDecision decision = judge(endpoint, NULL);
    if (decision.verdict == HOST_ALLOWED)
        return true;
    if (!would_ask(endpoint, decision))
        return deny_host(endpoint, decision, error);
    ChannelAnswer answer = channel_ask_host(endpoint);
    if (answer.yes)
        return true;
    AUTO_FREE char *rule = host_rule_for(endpoint->host, endpoint->port);
    AUTO_FREE char *reason = string_format("%s was not approved: %s", rule, answer.reason);
    return deny(&(Denial){.endpoint = endpoint}, reason, error);
}

static bool deny_address(const Endpoint *endpoint, const Address *address, Error *error) {
    char text[HOST_SIZE];
    address_format(address, text);
    AUTO_FREE char *why = policy_explain_host(judge(endpoint, address), text, endpoint->port);
    AUTO_FREE char *reason = string_format("%s leads to %s, and %s", endpoint->host, text, why);
    return deny(&(Denial){.endpoint = endpoint, .address = text}, reason, error);
}

bool access_filter_addresses(const Endpoint *endpoint, bool allows_private, DialAddresses *addresses, Error *error) {
    DialAddresses kept = {0};
    for (size_t i = 0; i < addresses->count; i++) {
        // No rule can judge the scope of a link-local address, so the scope is not kept.
        const Address *address = &addresses->items[i].address;
        HostVerdict verdict = judge(endpoint, address).verdict;
        if (verdict == HOST_ALLOWED || (allows_private && verdict == HOST_PRIVATE))
            kept.items[kept.count++].address = *address;
    }
    if (kept.count == 0)
        return deny_address(endpoint, &addresses->items[0].address, error);
    *addresses = kept;
    return true;
}

bool access_grant(const char *rule, uint64_t lasts_ms, Error *error) {
    HostRule host;
    if (!host_rule_parse(rule, &host, error))
        return false;
    pthread_mutex_lock(&lock);
    // The policy's own rules must be in the list before any grant.
    refresh_allowed();
    int64_t expiry = lasts_ms ? clock_now_ms() + (int64_t)lasts_ms : NO_DEADLINE;
    add_rule(&(Rule){.text = (char *)rule, .host = &host, .layer = {LAYER_FLAGS, "approved"}}, expiry);
    pthread_mutex_unlock(&lock);
    return true;
}
