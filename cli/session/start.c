// Asking the service to start the session.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/project/acl_share.h"
#include "cli/session/session.h"
#include "lib/proto/upstream.h"

// The values that the environment holds of the policy's secrets.
static void put_secrets(const Session *session, Message *request) {
    const Policy *policy = &session->loaded.policy;
    AUTO_LIST StringList values = {0};
    for (size_t i = 0; i < policy->secrets.count && !policy->network.offline.number; i++) {
        const char *name = policy->secrets.items[i].name, *value = getenv(name);
        if (value && value[0])
            variables_set(&values, name, value);
    }
    wire_put_list(request, &values);
}

static bool request_start(Session *session, Error *error) {
    AUTO_MESSAGE Message request = {.type = REQUEST_SESSION_START};
    AUTO_MESSAGE Message reply = {0};
    AUTO_FREE char *policy = policy_to_text(&session->loaded.policy);
    AUTO(upstream_free) Upstream upstream = {0};
    if (!upstream_read(&upstream, error))
        return false;
    plan_put(&request, &session->plan);
    launch_put(&request, &session->launch);
    upstream_put(&request, &upstream);
    wire_put_text(&request, policy);
    put_secrets(session, &request);
    if (!service_call(&session->service, &request, &reply, error))
        return false;
    streams_get(&reply, &session->streams);
    return session->started = wire_finish(&reply, error);
}

bool session_start(Session *session, Error *error) {
    const char *wanted = arguments_value(session->arguments, "share");
    bool idmap_only = wanted && strcmp(wanted, "idmap") == 0, acl_only = wanted && strcmp(wanted, "acl") == 0;
    if (wanted && !idmap_only && !acl_only)
        return error_set(error, "--share takes idmap or acl, not '%s'", wanted);
    session->launch.detached = arguments_has(session->arguments, "detach");
    // The project's own shared folder is not there.
    if (session->plan.ephemeral && !plan_find_share(&session->plan, session->launch.directory))
        session->launch.directory[0] = '\0';
    session->plan.sharing = acl_only ? SHARING_WANT_ACL : SHARING_IDMAP;
    if (request_start(session, error))
        return true;
    if (error->code == ENOTSUP && session->plan.view_kind == PLAN_VIEW_LAYERS &&
        session_fall_back_to_clone(session, error) && request_start(session, error))
        return true;
    if (error->code != ENOTSUP || idmap_only)
        return false;
    session->plan.sharing = SHARING_ACL;
    Project account = session->project;
    if (session->plan.ephemeral && !session_open_throwaway(session, &account, error))
        return false;
    // Setting an ACL moves a file's times, which must not count as the session's work.
    return acl_share_open_shares(&account, &session->plan, error) && session_take_snapshot(session, error) &&
           request_start(session, error);
}
