#include "cli/policy/ruling.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "cli/fs/native.h"
#include "lib/base/descriptor.h"
#include "lib/base/tcp.h"
#include "lib/base/text.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/request.h"
#include "lib/policy/route.h"
#include "lib/policy/url_path.h"
#include "lib/seatbelt/ports.h"

static bool is_port_in_use(uint16_t port) {
    for (size_t i = 0; i < COUNT_OF(tcp_loopbacks); i++) {
        AUTO_CLOSE int fd = tcp_open(&tcp_loopbacks[i], SOCK_STREAM);
        struct sockaddr_storage address;
        socklen_t size = tcp_socket_address(&tcp_loopbacks[i], port, &address);
        if (fd >= 0 && bind(fd, (const struct sockaddr *)&address, size) != 0 && errno == EADDRINUSE)
            return true;
    }
    return false;
}

// On macOS a session's own servers are on this machine's loopback, so most ports there need no rule.
static bool is_free_for_own_server(const LoadedPolicy *loaded, const char *host, uint16_t port) {
    if (native_can_mount() || port == ANY_PORT || !host_is_localhost(host))
        return false;
    PortRules rules = {&loaded->policy, &loaded->ceiling, &(PortsInUse){.is_known = true}};
    return seatbelt_port_is_open(&rules, port) && !is_port_in_use(port);
}

static Ruling judge_unrouted(const LoadedPolicy *loaded, HostDecision decision, const char *host, uint16_t port) {
    bool is_unlisted = decision.verdict == HOST_UNLISTED;
    if (is_unlisted && is_free_for_own_server(loaded, host, port))
        return (Ruling){true, NULL,
                        string_format("port %u of localhost is open for a session's own servers, unless it is in use "
                                      "when the session starts",
                                      port)};
    Error above = {0};
    if (is_unlisted && !ceiling_check_host(&loaded->ceiling, host, port, &above))
        return (Ruling){false, NULL, string_copy(above.message)};
    AUTO_FREE char *sentence = policy_explain_host(decision, host, port);
    bool would_ask = is_unlisted && loaded->policy.network.unknown.number == UNKNOWN_ASK;
    const char *more = would_ask ? "; until then a connection waits for your approval" : "";
    return (Ruling){false, decision.rule, string_format("%s%s", sentence, more)};
}

static const Rule *deciding_rule(const Route *route) {
    if (route->kind == ROUTE_CONFLICT)
        return route->confirm;
    if (route->decision.verdict == HOST_ALLOWED)
        return route->decision.rule;
    return route->tunnel ? route->tunnel : route->read;
}

static Ruling judge_host(const LoadedPolicy *loaded, const char *host, uint16_t port) {
    Route route = route_find(&loaded->policy, host, port == ANY_PORT ? HTTPS_PORT : port);
    if (port == ANY_PORT && route.kind == ROUTE_NONE && route.decision.verdict == HOST_UNLISTED)
        route = route_find(&loaded->policy, host, HTTP_PORT);
    if (route.kind == ROUTE_NONE)
        return judge_unrouted(loaded, route.decision, host, port);
    AUTO_FREE char *sentence = route_explain(&route, host, port);
    const char *more = route.kind == ROUTE_INSPECT ? "; its requests are read and judged: try why METHOD URL" : "";
    return (Ruling){route.kind != ROUTE_CONFLICT, deciding_rule(&route), string_format("%s%s", sentence, more)};
}

// The first secret that would go with the request. If there is none, `refusal` says why one that is for its URL would
// not.
static const Secret *find_secret(const Policy *policy, const WebRequest *request, Error *refusal) {
    for (size_t i = 0; i < policy->secrets.count; i++) {
        const Secret *secret = &policy->secrets.items[i];
        if (secret_is_for_url(secret, request) && secret_permits(secret, request, refusal))
            return secret;
    }
    return NULL;
}

static Ruling admit_request(const Policy *policy, const Route *route, const WebRequest *request) {
    Error refusal = {0};
    const Secret *secret = find_secret(policy, request, &refusal);
    if (secret && route_limits_secret(route, secret) && !request_is_read(request))
        return (Ruling){false, route->read, route_explain_refusal(route, request, "")};
    if (secret)
        return (Ruling){true, NULL,
                        string_format("%s %s is allowed, with the secret %s (%s)", request->method, request->path,
                                      secret->name, secret->layer.name)};
    AUTO_FREE char *access = route_explain(route, request->host, request->port);
    bool is_allowed = route->decision.verdict == HOST_ALLOWED || (route->read && request_is_read(request));
    if (is_allowed)
        return (Ruling){true, deciding_rule(route),
                        string_format("%s %s is allowed%s: %s", request->method, request->path,
                                      route->secret ? ", but with no secret" : "", access)};
    if (refusal.message[0])
        return (Ruling){false, NULL, string_copy(refusal.message)};
    return (Ruling){false, deciding_rule(route), route_explain_refusal(route, request, "")};
}

static void add_confirmation(const Policy *policy, const WebRequest *request, Ruling *ruling) {
    for (size_t i = 0; i < policy->network.confirm.count; i++) {
        const Rule *rule = &policy->network.confirm.items[i];
        if (!request_needs_confirming(rule, request, request_method_is_safe(request->method)))
            continue;
        AUTO_FREE char *before = ruling->explanation;
        ruling->explanation = string_format("%s; it waits for your approval, by \"%s\" in network.confirm (%s)", before,
                                            rule->text, rule->layer.name);
        ruling->rule = rule;
        ruling->needs_approval = true;
        return;
    }
}

static Ruling judge_request(const LoadedPolicy *loaded, const char *method, const BaseUrl *origin, const char *rest) {
    Route route = route_find(&loaded->policy, origin->host, origin->port);
    if (route.kind != ROUTE_INSPECT)
        return judge_host(loaded, origin->host, origin->port);
    AUTO_FREE char *without_fragment = string_format("%.*s", (int)strcspn(rest, "#"), rest);
    AUTO_FREE char *path = url_path_normalise(without_fragment);
    if (!path)
        return (Ruling){false, NULL, string_copy(URL_PATH_REFUSAL)};
    WebRequest request = {
        .method = method, .tls = origin->tls, .host = origin->host, .port = origin->port, .path = path};
    Ruling ruling = admit_request(&loaded->policy, &route, &request);
    if (ruling.allowed)
        add_confirmation(&loaded->policy, &request, &ruling);
    return ruling;
}

// In capitals, or NULL.
static char *read_method(const char *word, Error *error) {
    AUTO_FREE char *method = string_copy(word);
    for (char *at = method; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    if (!method[0] || method[strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-")]) {
        error_set(error, "'%s' is not a method; write it like: why POST https://example.com/v1", word);
        return NULL;
    }
    return TAKE(method);
}

bool ruling_for_network(const LoadedPolicy *loaded, const char *method, const char *target, Ruling *ruling,
                        Error *error) {
    if (!method && !strstr(target, "://")) {
        char host[HOST_SIZE];
        uint16_t port = ANY_PORT;
        if (!host_split(target, host, &port, error))
            return false;
        *ruling = judge_host(loaded, host, port);
        return true;
    }
    AUTO_FREE char *verb = read_method(method ? method : "GET", error);
    if (!verb)
        return false;
    // As in network.confirm, the scheme may be left out.
    AUTO_FREE char *url = string_format("%s%s", strstr(target, "://") ? "" : "https://", target);
    const char *authority = strstr(url, "://") + strlen("://");
    const char *rest = authority + strcspn(authority, "/?#");
    AUTO_FREE char *origin_text = string_format("%.*s", (int)(rest - url), url);
    BaseUrl origin;
    if (!base_url_parse(origin_text, &origin, error))
        return false;
    if (method || rest[0])
        *ruling = judge_request(loaded, verb, &origin, rest);
    else
        *ruling = judge_host(loaded, origin.host, origin.port);
    return true;
}
