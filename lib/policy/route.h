// How the gateway carries a connection to a host: unread, or request by request. The gateway and `why` both ask here.
#pragma once

#include "lib/policy/network.h"
#include "lib/policy/request.h"

typedef enum {
    ROUTE_NONE,     // no rule leads there; the decision says why
    ROUTE_TUNNEL,   // the bytes pass unread
    ROUTE_INSPECT,  // TLS is decrypted, and each request is judged
    ROUTE_CONFLICT, // network.confirm must read what network.tunnel keeps closed, so nothing passes
} RouteKind;

typedef struct {
    RouteKind kind;
    HostDecision decision;   // by network.allow and network.deny alone
    bool is_allowed_by_name; // by a rule of the person's own, and not only by a default
    // The first of each that is for this host, or NULL.
    const Rule *read, *tunnel, *confirm;
    const Secret *secret;
} Route;

// `host` is normalised. With ANY_PORT it says whether some port has a route, which is what a resolver needs.
Route route_find(const Policy *policy, const char *host, uint16_t port);
// Whether network.read holds a request that uses this secret, too. It does if the person has named the very host there,
// and has not said in the secret's own rules what else it may do.
bool route_limits_secret(const Route *route, const Secret *secret);
// A sentence, for any kind but ROUTE_NONE.
char *route_explain(const Route *route, const char *host, uint16_t port);
// Why a request is refused that neither network.read nor a secret admits, and the fix. `detail` follows its path.
char *route_explain_refusal(const Route *route, const WebRequest *request, const char *detail);
// Whether the policy could have the gateway decrypt anything.
bool route_may_decrypt(const Policy *policy);
