#include "helper/gateway/access.h"

#include <pthread.h>
#include <string.h>

#include "helper/gateway/channel.h"
#include "helper/gateway/settings.h"
#include "lib/base/clock.h"
#include "lib/base/tcp.h"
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

// The lock must be held. A shallow copy, which is not freed.
static Policy policy_with_grants(void) {
    refresh_allowed();
    Policy policy = gateway_settings.policy;
    policy.network.allow = allowed;
    if (!gateway_settings.decrypts)
        policy.secrets.count = 0;
    return policy;
}

Route access_find_route(const Endpoint *endpoint) {
    pthread_mutex_lock(&lock);
    Policy policy = policy_with_grants();
    Route route = route_find(&policy, endpoint->host, endpoint->port);
    pthread_mutex_unlock(&lock);
    // A later grant can move the allow rules in memory.
    if (route.decision.verdict == HOST_ALLOWED)
        route.decision.rule = NULL;
    return route;
}

// Callers may read the decision's rule only if it is a deny rule.
static HostDecision judge_address(const Endpoint *endpoint, const Address *address) {
    pthread_mutex_lock(&lock);
    Policy policy = policy_with_grants();
    HostDecision decision = policy_judge_address(&policy, endpoint->host, address, endpoint->port);
    pthread_mutex_unlock(&lock);
    return decision;
}

static bool is_quiet(const Endpoint *endpoint) {
    return rules_find_host(&gateway_settings.policy.network.quiet, endpoint->host, endpoint->port);
}

static bool would_ask(const Endpoint *endpoint, const Route *route) {
    bool is_unlisted = route->kind == ROUTE_NONE && route->decision.verdict == HOST_UNLISTED;
    return is_unlisted && gateway_settings.policy.network.unknown.number == UNKNOWN_ASK && !is_quiet(endpoint);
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

static bool is_open(const Route *route) {
    return route->kind == ROUTE_TUNNEL || route->kind == ROUTE_INSPECT;
}

static bool deny_host(const Endpoint *endpoint, const Route *route, Error *error) {
    AUTO_FREE char *why = route->kind == ROUTE_CONFLICT
                              ? route_explain(route, endpoint->host, endpoint->port)
                              : policy_explain_host(route->decision, endpoint->host, endpoint->port);
    return deny(&(Denial){.endpoint = endpoint, .quiet = is_quiet(endpoint)}, why, error);
}

bool access_precheck(const Endpoint *endpoint, Error *error) {
    Route route = access_find_route(endpoint);
    // A conflict may be for one port alone, so the name still resolves.
    bool is_look_up = endpoint->port == ANY_PORT && route.kind == ROUTE_CONFLICT;
    if (is_open(&route) || is_look_up || would_ask(endpoint, &route))
        return true;
    return deny_host(endpoint, &route, error);
}

bool access_has_rule(const Endpoint *endpoint) {
    Route route = access_find_route(endpoint);
    return route.decision.verdict == HOST_ALLOWED || route.decision.verdict == HOST_DENIED || route.read;
}

bool access_check_name(const char *name) {
    Endpoint endpoint = {.port = ANY_PORT};
    memcpy(endpoint.host, name, strlen(name) + 1);
    return access_precheck(&endpoint, &(Error){0});
}

static bool ask_for_host(const Endpoint *endpoint, Error *error) {
    ChannelAnswer answer = channel_ask_host(endpoint);
    if (answer.yes)
        return true;
    AUTO_FREE char *rule = host_rule_for(endpoint->host, endpoint->port);
    AUTO_FREE char *reason = string_format("%s was not approved: %s", rule, answer.reason);
    return deny(&(Denial){.endpoint = endpoint}, reason, error);
}

bool access_check(const Endpoint *endpoint, Route *route, Error *error) {
    *route = access_find_route(endpoint);
    if (would_ask(endpoint, route)) {
        if (!ask_for_host(endpoint, error))
            return false;
        // The supervisor sends the grant before the answer.
        *route = access_find_route(endpoint);
    }
    if (!is_open(route))
        return deny_host(endpoint, route, error);
    return true;
}

static bool deny_address(const Endpoint *endpoint, const Address *address, Error *error) {
    char text[HOST_SIZE];
    address_format(address, text);
    AUTO_FREE char *why = policy_explain_host(judge_address(endpoint, address), text, endpoint->port);
    AUTO_FREE char *reason = string_format("%s leads to %s, and %s", endpoint->host, text, why);
    return deny(&(Denial){.endpoint = endpoint, .address = text}, reason, error);
}

static bool may_dial(const Endpoint *endpoint, const Address *address, PrivateAddresses private) {
    HostVerdict verdict = judge_address(endpoint, address).verdict;
    if (verdict != HOST_PRIVATE)
        return verdict == HOST_ALLOWED;
    if (private != PRIVATE_IF_READ)
        return private == PRIVATE_ALWAYS;
    Policy readable = {.network.allow = gateway_settings.policy.network.read};
    return policy_judge_address(&readable, endpoint->host, address, endpoint->port).verdict == HOST_ALLOWED;
}

bool access_filter_addresses(const Endpoint *endpoint, PrivateAddresses private, DialAddresses *addresses,
                             Error *error) {
    DialAddresses kept = {0};
    for (size_t i = 0; i < addresses->count; i++) {
        // No rule can judge the scope of a link-local address, so the scope is not kept.
        const Address *address = &addresses->items[i].address;
        if (may_dial(endpoint, address, private))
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

bool access_is_from_session(const Client *client) {
    Address address;
    uint16_t port = 0;
    if (!tcp_remote_end(client->fd, &address, &port))
        return false;
    if (memcmp(&address, &tcp_loopbacks[0], sizeof address) != 0)
        return false;
    if (!channel_ask_client(port))
        return false;
    // If the client has reset its connection meanwhile, that answer may be about the next one to have its port.
    return tcp_remote_end(client->fd, &address, &port);
}
