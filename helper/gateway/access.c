#include "helper/gateway/access.h"

#include <pthread.h>
#include <string.h>

#include "helper/gateway/channel.h"
#include "helper/gateway/settings.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/policy/network.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
// network.allow, then the grants, each with its deadline.
static RuleList allowed;
static int64_t *deadlines;
static const HostRule matches_nothing = {.kind = HOST_NAME};

static void add_rule(const Rule *rule, int64_t deadline) {
    rules_append(&allowed, rule);
    deadlines = memory_resize(deadlines, allowed.count, sizeof *deadlines);
    deadlines[allowed.count - 1] = deadline;
}

// Needs the lock. The copy shares its lists, and is not freed.
static Policy current_policy(void) {
    Policy policy = gateway_settings.policy;
    while (allowed.count < policy.network.allow.count)
        add_rule(&policy.network.allow.items[allowed.count], NO_DEADLINE);
    for (size_t i = policy.network.allow.count; i < allowed.count; i++)
        if (deadlines[i] <= clock_now_ms())
            *allowed.items[i].host = matches_nothing;
    policy.network.allow = allowed;
    return policy;
}

// Judges `address` if there is one. Only a deny rule, which never moves, is of use once the lock is gone.
static HostDecision judge(const Endpoint *endpoint, const Address *address) {
    pthread_mutex_lock(&lock);
    Policy policy = current_policy();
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

static bool deny(const Denial *denial, const char *reason, Error *error) {
    channel_report_denial(denial, reason);
    AUTO_FREE char *rule =
        host_rule_for(denial->address ? denial->address : denial->endpoint->host, denial->endpoint->port);
    AUTO_FREE char *word = text_quote_word(rule);
    return http_error(error, 403,
                      "%s.\nThis block is deliberate: it is the sandbox's policy, not a fault of the network.\n"
                      "To ask the person for access, run: sandvault ask --allow %s",
                      reason, word);
}

// A program that ignores its url_env would get no further if the host were allowed.
static const Secret *find_secret_for(const Endpoint *endpoint) {
    const SecretList *secrets = &gateway_settings.policy.secrets;
    BaseUrl url;
    for (const Secret *secret = secrets->items; secret && secret < secrets->items + secrets->count; secret++)
        if (secret->url_env.text && base_url_parse(secret->url.text, &url, &(Error){0}) &&
            strcmp(url.host, endpoint->host) == 0)
            return secret;
    return NULL;
}

static bool deny_host(const Endpoint *endpoint, HostDecision decision, Error *error) {
    AUTO_FREE char *why = policy_explain_host(decision, endpoint->host, endpoint->port);
    const Secret *secret = decision.verdict == HOST_UNLISTED ? find_secret_for(endpoint) : NULL;
    AUTO_FREE char *reason =
        secret ? string_format("%s (but %s works only at $%s)", why, secret->name, secret->url_env.text) : TAKE(why);
    return deny(&(Denial){endpoint, .quiet = is_quiet(endpoint)}, reason, error);
}

bool gate_admits_name(const char *name) {
    Endpoint endpoint = {.port = ANY_PORT};
    memcpy(endpoint.host, name, strlen(name) + 1);
    HostDecision decision = judge(&endpoint, NULL);
    return decision.verdict == HOST_ALLOWED || would_ask(&endpoint, decision) ||
           deny_host(&endpoint, decision, &(Error){0});
}

bool gate_refuses_outright(const Endpoint *endpoint, Error *error) {
    HostDecision decision = judge(endpoint, NULL);
    return decision.verdict != HOST_ALLOWED && !would_ask(endpoint, decision) && !deny_host(endpoint, decision, error);
}

bool gate_admits(const Endpoint *endpoint, Error *error) {
    HostDecision decision = judge(endpoint, NULL);
    if (!would_ask(endpoint, decision))
        return decision.verdict == HOST_ALLOWED || deny_host(endpoint, decision, error);
    ChannelAnswer answer = channel_ask_host(endpoint);
    if (answer.yes)
        return true;
    AUTO_FREE char *rule = host_rule_for(endpoint->host, endpoint->port);
    AUTO_FREE char *reason = string_format("%s was not approved: %s", rule, answer.reason);
    return deny(&(Denial){endpoint}, reason, error);
}

bool gate_filter_addresses(const Endpoint *endpoint, bool any_network, Address *addresses, size_t *count,
                           Error *error) {
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        HostVerdict verdict = judge(endpoint, &addresses[i]).verdict;
        if (verdict == HOST_ALLOWED || (any_network && verdict == HOST_PRIVATE))
            addresses[kept++] = addresses[i];
    }
    *count = kept;
    if (kept > 0)
        return true;
    char address[HOST_SIZE];
    address_format(&addresses[0], address);
    AUTO_FREE char *why = policy_explain_host(judge(endpoint, &addresses[0]), address, endpoint->port);
    AUTO_FREE char *reason = string_format("%s leads to %s, and %s", endpoint->host, address, why);
    return deny(&(Denial){endpoint, .address = address}, reason, error);
}

bool gate_grant(const char *rule, uint64_t lasts_ms, Error *error) {
    HostRule host;
    if (!host_rule_parse(rule, &host, error))
        return false;
    pthread_mutex_lock(&lock);
    current_policy();
    add_rule(&(Rule){.text = (char *)rule, .host = &host, .layer = {LAYER_FLAGS, "approved"}},
             lasts_ms ? clock_now_ms() + (int64_t)lasts_ms : NO_DEADLINE);
    pthread_mutex_unlock(&lock);
    return true;
}
