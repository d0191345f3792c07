// What a policy says of one HTTP request. The gateway and `why` both ask here.
#pragma once

#include "lib/policy/policy.h"

// How the names start that the CLI gives to the tokens for the caller's registries.
#define SECRET_REGISTRY_PREFIX "REGISTRY_"
// In a rule, the method that stands for every request that may change something.
#define METHOD_WRITE "WRITE"

typedef struct {
    const char *method;
    bool tls;
    const char *host; // normalised
    uint16_t port;
    const char *path; // normalised, and without the query
} WebRequest;

// An entry of network.confirm: "[METHOD ]HOST[:PORT][/PATH]". Like a deny rule, one with no port is for every port.
typedef struct {
    char method[32]; // "*" for any
    HostRule host;
    const char *path; // a pattern, within the rule's text
} RequestRule;

bool request_rule_parse(const char *text, RequestRule *rule, Error *error);
// The first entry of network.confirm for this host, or NULL. With ANY_PORT, for any of its ports.
const Rule *request_find_confirm_for_host(const Policy *policy, const char *host, uint16_t port);
// Whether an entry of network.confirm holds the request. It errs towards yes: letter case, escapes and a final slash
// make no difference. `changes_nothing` exempts it from a rule whose method is METHOD_WRITE. The method "*" is any.
bool request_needs_confirming(const Rule *confirm, const WebRequest *request, bool changes_nothing);
// Whether the method is one that, by HTTP's own rules, changes nothing.
bool request_method_is_safe(const char *method);

// Where npm, pnpm, Yarn and Bun post the list of what is installed, to get back what is known to be wrong with it. Each
// is below a registry's own path, and NULL ends the list.
extern const char *const request_npm_audit_paths[];
// Whether it is one of the few requests with a body that installs need, and that network.read therefore allows.
bool request_is_registry_query(const WebRequest *request);
// Whether network.read allows its method and path.
bool request_is_read(const WebRequest *request);

// Whether the secret's url or its `hosts` lead there. With ANY_PORT, on any port.
bool secret_is_for_host(const Secret *secret, const char *host, uint16_t port);
// Whether the request goes below the secret's url, or to one of its `hosts`.
bool secret_is_for_url(const Secret *secret, const WebRequest *request);
// Whether the secret's `allow` and `repositories` let the request through. If not, the error says how to change that.
bool secret_permits(const Secret *secret, const WebRequest *request, Error *error);
// Whether its value signs requests as AWS wants, in place of going into a header.
bool secret_signs_for_aws(const Secret *secret);
// Whether it has `allow` or `repositories`.
bool secret_has_rules(const Secret *secret);
// Whether any rule of the secret depends on a request's path.
bool secret_judges_paths(const Secret *secret);
