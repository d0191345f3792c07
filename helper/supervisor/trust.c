#include "helper/supervisor/trust.h"

#include "helper/supervisor/gateway.h"
#include "helper/supervisor/session_policy.h"
#include "helper/supervisor/supervisor.h"
#include "lib/policy/route.h"

#define NODE_VARIABLE "NODE_EXTRA_CA_CERTS"

bool trust_has_authority(void) {
    return route_may_decrypt(session_policy());
}

static void point_to(StringList *environment, const char *variable, const char *file) {
    AUTO_FREE char *path = string_format("%s/%s", supervisor.agent_root, file);
    if (!rules_find(&session_policy()->env.set, variable))
        variables_set(environment, variable, path);
}

// What the variable holds already comes last, and so wins.
static void put_first(StringList *environment, const char *variable, const char *setting, const char *separator) {
    const char *own = variables_get(environment, variable);
    AUTO_FREE char *value = own ? string_format("%s%s%s", setting, separator, own) : string_copy(setting);
    variables_set(environment, variable, value);
}

void trust_set_variables(StringList *environment, bool can_mount) {
    bool has_callers = supervisor.upstream.certificates[0] != '\0';
    if (!trust_has_authority() && !has_callers)
        return;
    // Node has roots of its own. It gets the system's too only if the caller's Node does, since it parses them at every
    // start.
    bool node_has_enough = !has_callers && !variables_get(environment, NODE_VARIABLE);
    for (const char *const *name = upstream_bundle_variables; *name; name++) {
        // The guest has the session's bundle mounted over the system's, so a variable that names that can stay.
        const char *own = variables_get(environment, *name);
        bool can_stay = own && can_mount && trust_has_authority() && upstream_is_system_bundle(own);
        if (!can_stay)
            point_to(environment, *name, UPSTREAM_BUNDLE);
    }
    if (!trust_has_authority())
        return;
    if (node_has_enough)
        point_to(environment, NODE_VARIABLE, SESSION_AUTHORITY);
    AUTO_FREE char *store = string_format("-Djavax.net.ssl.trustStore=%s/" SESSION_JAVA_STORE, supervisor.agent_root);
    put_first(environment, "JAVA_TOOL_OPTIONS", store, " ");
    if (can_mount)
        return;
    // Without this, Go on macOS asks the keychain unless its module is for Go 1.27 or later.
    put_first(environment, "GODEBUG", "x509sslcertoverrideplatform=1", ",");
    // A system's npmrc may name the system's bundle, which here lacks the session's authority.
    point_to(environment, "npm_config_cafile", UPSTREAM_BUNDLE);
}

// If the gateway cannot answer, the guest sees the socket close, and does without.
bool trust_take_request(Message *request, Message *reply, Error *error) {
    static bool was_asked;
    int socket = wire_get_descriptor(request);
    if (!wire_finish(request, error))
        return false;
    if (was_asked)
        return error_set(error, "the guest asks twice for the session's authority");
    was_asked = true;
    Error failure = {0};
    if (!gateway_give_authority(socket, &failure))
        supervisor_notice("%s", failure.message);
    return true;
}
