#include "helper/supervisor/trust.h"

#include "helper/supervisor/gateway.h"
#include "helper/supervisor/session_policy.h"
#include "helper/supervisor/supervisor.h"
#include "lib/policy/route.h"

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

void trust_set_variables(StringList *environment) {
    if (!trust_has_authority() && !supervisor.upstream.certificates[0])
        return;
    for (const char *const *name = upstream_bundle_variables; *name; name++)
        point_to(environment, *name, UPSTREAM_BUNDLE);
    if (!trust_has_authority())
        return;
    // Node has roots of its own, and would parse the system's at every start.
    if (!supervisor.upstream.certificates[0])
        point_to(environment, "NODE_EXTRA_CA_CERTS", SESSION_AUTHORITY);
    AUTO_FREE char *store = string_format("-Djavax.net.ssl.trustStore=%s/" SESSION_JAVA_STORE, supervisor.agent_root);
    put_first(environment, "JAVA_TOOL_OPTIONS", store, " ");
#ifdef __APPLE__
    // Without this, Go asks the keychain unless its module is for Go 1.27 or later.
    put_first(environment, "GODEBUG", "x509sslcertoverrideplatform=1", ",");
#endif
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
