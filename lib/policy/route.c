#include "lib/policy/route.h"

#include "lib/base/text.h"

static const Secret *find_secret(const Policy *policy, const char *host, uint16_t port) {
    for (size_t i = 0; i < policy->secrets.count; i++)
        if (secret_is_for_host(&policy->secrets.items[i], host, port))
            return &policy->secrets.items[i];
    return NULL;
}

static bool has_explicit_rule(const RuleList *rules, const char *host, uint16_t port) {
    for (size_t i = 0; i < rules->count; i++)
        if (layer_is_explicit(rules->items[i].layer) && host_rule_matches(rules->items[i].host, host, port))
            return true;
    return false;
}

// One that names the very host comes before a wildcard.
static const Rule *find_read_rule(const RuleList *rules, const char *host, uint16_t port) {
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].host->kind == HOST_NAME && host_rule_matches(rules->items[i].host, host, port))
            return &rules->items[i];
    return rules_find_host(rules, host, port);
}

static RouteKind choose_kind(const Route *route) {
    bool is_allowed = route->decision.verdict == HOST_ALLOWED;
    if (!is_allowed && !route->read && !route->secret)
        return ROUTE_NONE;
    if (route->tunnel)
        return route->confirm ? ROUTE_CONFLICT : ROUTE_TUNNEL;
    if (is_allowed && !route->secret && !route->confirm)
        return ROUTE_TUNNEL;
    return ROUTE_INSPECT;
}

Route route_find(const Policy *policy, const char *host, uint16_t port) {
    Route route = {.decision = policy_judge_host(policy, host, port)};
    if (route.decision.verdict != HOST_ALLOWED && route.decision.verdict != HOST_UNLISTED)
        return route;
    route.is_allowed_by_name = has_explicit_rule(&policy->network.allow, host, port);
    route.read = find_read_rule(&policy->network.read, host, port);
    route.tunnel = rules_find_host(&policy->network.tunnel, host, port);
    route.confirm = request_find_confirm_for_host(policy, host, port);
    route.secret = find_secret(policy, host, port);
    route.kind = choose_kind(&route);
    return route;
}

bool route_limits_secret(const Route *route, const Secret *secret) {
    if (!route->read || route->decision.verdict == HOST_ALLOWED || secret_has_rules(secret))
        return false;
    return layer_is_explicit(route->read->layer) && route->read->host->kind == HOST_NAME;
}

static char *explain_access(const Route *route, const char *host, uint16_t port) {
    if (route->decision.verdict == HOST_ALLOWED)
        return policy_explain_host(route->decision, host, port);
    AUTO_FREE char *target = host_rule_for(host, port);
    if (route->tunnel)
        return string_format("%s is allowed by \"%s\" in network.tunnel (%s)", target, route->tunnel->text,
                             route->tunnel->layer.name);
    if (route->read)
        return string_format("%s is read-only, by \"%s\" in network.read (%s)", target, route->read->text,
                             route->read->layer.name);
    return string_format("%s is reached only through the secret %s, for %s (%s)", target, route->secret->name,
                         route->secret->url.text, route->secret->layer.name);
}

char *route_explain(const Route *route, const char *host, uint16_t port) {
    if (route->kind == ROUTE_CONFLICT) {
        AUTO_FREE char *target = host_rule_for(host, port);
        return string_format("%s is closed: \"%s\" in network.confirm (%s) must see its requests, which \"%s\" in "
                             "network.tunnel (%s) forbids; remove one of the two",
                             target, route->confirm->text, route->confirm->layer.name, route->tunnel->text,
                             route->tunnel->layer.name);
    }
    AUTO_FREE char *access = explain_access(route, host, port);
    if (route->tunnel && route->secret)
        return string_format("%s; it is never decrypted, so the secret %s is not sent at that address", access,
                             route->secret->name);
    return TAKE(access);
}

char *route_explain_refusal(const Route *route, const WebRequest *request, const char *detail) {
    AUTO_FREE char *access = explain_access(route, request->host, request->port);
    AUTO_FREE char *rule = host_rule_for(request->host, request->port);
    AUTO_FREE char *word = text_quote_word(rule);
    return string_format("%s %.200s%s is refused, since %s; to allow it, add --allow %s", request->method,
                         request->path, detail, access, word);
}

bool route_may_decrypt(const Policy *policy) {
    if (policy->network.offline.number)
        return false;
    return policy->network.read.count > 0 || policy->network.confirm.count > 0 || policy->secrets.count > 0;
}
