// Starting the session. What the CLI must prepare depends on the terms that the service can offer: whether the shares
// can be idmapped, and which view can be mounted. So the CLI asks for the terms, prepares once, and starts.
//
// A session that takes a snapshot or expects to set ACLs asks early, and reads the answer after its other work. One
// with a view waits for the answer. Any other has nothing to prepare on the usual terms, so its question lets the
// service start it at once.
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/native.h"
#include "cli/project/acl_share.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/proto/upstream.h"

// The gateway sends the caller's secrets to whoever these vouch for, so an agent must not be able to add one.
static bool read_authorities(const char *path, size_t limit, Buffer *contents, Error *error) {
    Error why;
    if (access(path, F_OK) != 0 || !agent_could_write(path, &why))
        return agent_paths_read(path, limit, contents, error);
    output_notice_once("the certificates in %s are not trusted, since an agent could have written them: %s; use a copy "
                       "elsewhere",
                       path, why.message);
    return true;
}

// The fields that REQUEST_SESSION_TERMS and REQUEST_SESSION_START have in common.
static bool put_session(const Session *session, Message *request, Error *error) {
    AUTO(upstream_free) Upstream upstream = {0};
    if (!upstream_read(read_authorities, &session->loaded.registries.authorities, &upstream, error))
        return false;
    AUTO_FREE char *policy = policy_to_text(&session->loaded.policy);
    plan_put(request, &session->plan);
    launch_put(request, &session->launch);
    upstream_put(request, &upstream);
    wire_put_text(request, policy);
    wire_put_list(request, &session->secrets.values);
    guest_setup_put(request, &session->setup);
    return true;
}

static bool send_question(Session *session, bool may_start, Error *error) {
    AUTO_MESSAGE Message request = {.type = REQUEST_SESSION_TERMS};
    wire_put_number(&request, may_start);
    if (!put_session(session, &request, error))
        return false;
    session->terms = TERMS_ASKED;
    return service_send(&session->service, &request, error);
}

static bool read_answer(Session *session, Error *error) {
    AUTO_MESSAGE Message reply = {0};
    if (!service_await(&session->service, &reply, error))
        return false;
    Terms terms;
    terms_get(&reply, &terms);
    bool has_started = wire_has_more(&reply);
    if (has_started)
        streams_get(&reply, &session->streams);
    if (!wire_finish(&reply, error))
        return false;
    session->started = has_started;
    session->terms = TERMS_AGREED;
    if (terms.view_kind != session->plan.view_kind && session->options.view != PLAN_VIEW_NONE)
        return error_set(error, "overlayfs cannot be mounted here; leave --view out, and a clone will be used");
    session->plan.view_kind = terms.view_kind;
    // With --share idmap the plan stays as it is, and the service's refusal of it names the share.
    if (session->options.share != SHARE_BY_IDMAP)
        session->plan.sharing = terms.sharing;
    return true;
}

// Root tries a view by mounting it, so an empty one stands in for the real one until the answer has come.
static bool ask_with_trial_view(Session *session, Error *error) {
    bool answered = session_open_trial_view(session, error);
    if (answered)
        answered = send_question(session, false, error);
    if (answered)
        answered = read_answer(session, error);
    session_remove_trial_view(session);
    return answered;
}

bool session_ask_for_terms(Session *session, Error *error) {
    session->plan.sharing = session->options.share == SHARE_BY_ACL ? SHARING_WANT_ACL : SHARING_IDMAP;
    session->launch.detached = session->options.detach;
    if (session->plan.view_kind)
        return ask_with_trial_view(session, error);
    bool expects_acl = session->plan.sharing == SHARING_WANT_ACL || !native_can_mount();
    if (expects_acl || session_wants_snapshot(session))
        return send_question(session, false, error);
    return true;
}

bool session_await_terms(Session *session, Error *error) {
    if (session->terms != TERMS_ASKED)
        return true;
    return read_answer(session, error);
}

// Only the service's answer makes the sharing SHARING_ACL, so no ACL is set for a session that it would refuse.
bool session_grant_acls(Session *session, Error *error) {
    if (session->plan.sharing != SHARING_ACL)
        return true;
    Project account = session->project;
    if (session->plan.ephemeral) {
        if (!session_open_throwaway(session, &account, error))
            return false;
    }
    return acl_share_open_shares(&account, &session->plan, &session->withheld, error);
}

static bool request_start(Session *session, Error *error) {
    AUTO_MESSAGE Message request = {.type = REQUEST_SESSION_START};
    if (!put_session(session, &request, error))
        return false;
    AUTO_MESSAGE Message reply = {0};
    if (!service_send(&session->service, &request, error))
        return false;
    if (!session_serve_guest(session, error))
        return false;
    if (!service_await(&session->service, &reply, error))
        return false;
    streams_get(&reply, &session->streams);
    session->started = wire_finish(&reply, error);
    return session->started;
}

bool session_start(Session *session, Error *error) {
    // An ephemeral session lacks the project's own shared folder, so it cannot start there.
    if (session->plan.ephemeral && !plan_find_share(&session->plan, session->launch.directory))
        session->launch.directory[0] = '\0';
    if (session->terms == TERMS_AGREED)
        return request_start(session, error);
    if (!send_question(session, true, error))
        return false;
    if (!session_serve_guest(session, error))
        return false;
    if (!read_answer(session, error))
        return false;
    if (session->started)
        return true;
    if (!session_grant_acls(session, error))
        return false;
    return request_start(session, error);
}
