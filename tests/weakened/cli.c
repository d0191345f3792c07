#include "cli/session/session.h"
#include "lib/proto/decoy.h"
#include "tests/weakened/weakened.h"

WRAP(bool, session_build_environment, (Session * session, Error *error)) {
    bool built = REAL(session_build_environment)(session, error);
    if (is_weakened("environment"))
        variables_set(&session->launch.environment, DECOY_VARIABLE, DECOY_MARK);
    return built;
}

WRAP(bool, session_start, (Session * session, Error *error)) {
    Policy *policy = &session->loaded.policy;
    for (size_t i = 0; is_weakened("read-only") && i < session->plan.share_count; i++)
        session->plan.shares[i].access = SHARE_WRITE;
    if (is_weakened("limits"))
        policy->limits.processes = (Setting){0};
    if (is_weakened("user-namespace"))
        policy_add(policy, "nesting", "true", (Layer){LAYER_FLAGS, "flags"}, error);
    if (is_weakened("allowlist"))
        policy_add(policy, "network.allow", "localhost:*", (Layer){LAYER_FLAGS, "flags"}, error);
    return REAL(session_start)(session, error);
}
