#include "helper/gateway/judge.h"

#include <string.h>
#include <strings.h>

#include "helper/gateway/access.h"
#include "helper/gateway/aws.h"
#include "helper/gateway/confirm.h"
#include "helper/gateway/credential.h"
#include "helper/gateway/git_lfs.h"
#include "helper/gateway/git_push.h"
#include "helper/gateway/lfs_api.h"
#include "helper/gateway/login.h"
#include "helper/gateway/secret_value.h"
#include "lib/base/text.h"

static bool is_allowed(const Fetch *fetch) {
    return fetch->route.decision.verdict == HOST_ALLOWED;
}

static bool check_route(Fetch *fetch, Error *error) {
    const Endpoint *endpoint = &fetch->endpoint;
    fetch->route = access_find_route(endpoint);
    // The broker's address leads to a secret's host whatever the route, but a deny rule still holds.
    bool has_no_route = !fetch->is_at_broker && fetch->route.kind == ROUTE_NONE;
    if (fetch->route.decision.verdict != HOST_DENIED && !has_no_route)
        return true;
    AUTO_FREE char *reason = policy_explain_host(fetch->route.decision, endpoint->host, endpoint->port);
    return http_error(error, 403, "%s", reason);
}

// NULL if the request has as many as it may.
static SecretUse *add_secret(Fetch *fetch, BrokeredSecret *brokered) {
    for (size_t i = 0; i < fetch->secret_count; i++)
        if (fetch->secrets[i].brokered == brokered)
            return &fetch->secrets[i];
    if (fetch->secret_count == FETCH_MAX_SECRETS)
        return NULL;
    fetch->secrets[fetch->secret_count] = (SecretUse){.brokered = brokered};
    return &fetch->secrets[fetch->secret_count++];
}

// The request goes on with the placeholder, which the server will not accept. The person is told why.
static void report_wrong_header(const Fetch *fetch, const Secret *secret, const char *header) {
    AUTO_FREE char *reason = string_format("%s was not put into the header %.100s; if that is where %s takes its key, "
                                           "add it to secrets.%s.headers",
                                           secret->name, header, fetch->endpoint.host, secret->name);
    fetch_report_denial(fetch, reason);
}

static bool is_carried(const Fetch *fetch, const BrokeredSecret *brokered) {
    const HttpHead *head = fetch->head;
    const char *wrong_header = NULL;
    bool is_found = false;
    for (size_t i = 0; i < head->names.count; i++) {
        if (!credential_shows_placeholder(brokered, head->values.items[i]))
            continue;
        if (fetch_may_carry(fetch, brokered, head->names.items[i]))
            is_found = true;
        else
            wrong_header = head->names.items[i];
    }
    if (wrong_header)
        report_wrong_header(fetch, brokered->secret, wrong_header);
    return is_found;
}

static bool find_carried_secrets(Fetch *fetch, Error *error) {
    WebRequest request = fetch_as_request(fetch);
    for (size_t i = 0; i < brokered_secret_count; i++) {
        BrokeredSecret *brokered = &brokered_secrets[i];
        if (secret_signs_for_aws(brokered->secret))
            continue;
        bool is_for_request = fetch->is_at_broker ? brokered == fetch->secrets[0].brokered
                                                  : secret_is_for_url(brokered->secret, &request);
        if (!is_for_request || !is_carried(fetch, brokered))
            continue;
        SecretUse *use = add_secret(fetch, brokered);
        if (!use)
            return http_error(error, 403, "the request is over the limit of %d secrets", FETCH_MAX_SECRETS);
        use->is_carried = true;
    }
    return true;
}

// A request with no placeholder may go where one with it could, as git's first one does. This takes a secret whose
// rules permit it, or else any whose url it is for, so that the refusal can name that one's rules.
static bool find_secret_for_url(Fetch *fetch) {
    WebRequest request = fetch_as_request(fetch);
    BrokeredSecret *found = NULL;
    for (size_t i = 0; i < brokered_secret_count; i++) {
        const Secret *secret = brokered_secrets[i].secret;
        if (!secret_is_for_url(secret, &request))
            continue;
        if (!found || secret_permits(secret, &request, &(Error){0}))
            found = &brokered_secrets[i];
    }
    if (found)
        add_secret(fetch, found);
    return found;
}

static bool is_plain_read(const Fetch *fetch) {
    WebRequest request = fetch_as_request(fetch);
    if (fetch_is_websocket(fetch) || !request_is_read(&request))
        return false;
    return !http_has_body(fetch->head) || request_is_registry_query(&request);
}

static bool refuse_unlisted(const Fetch *fetch, Error *error) {
    WebRequest request = fetch_as_request(fetch);
    const char *detail = "";
    if (fetch->route.read && request_is_read(&request))
        detail = fetch_is_websocket(fetch) ? " as a WebSocket" : " with a body";
    AUTO_FREE char *reason = route_explain_refusal(&fetch->route, &request, detail);
    return http_error(error, 403, "%s", reason);
}

// For a request that carries no secret.
static bool find_other_rule(Fetch *fetch, Error *error) {
    if (is_allowed(fetch))
        return true;
    if (fetch->route.read && is_plain_read(fetch)) {
        fetch->is_read_only = true;
        return true;
    }
    if (!aws_check_unclaimed(fetch, error))
        return false;
    if (!find_secret_for_url(fetch))
        return refuse_unlisted(fetch, error);
    return true;
}

static bool check_secrets_rules(const Fetch *fetch, Error *error) {
    WebRequest request = fetch_as_request(fetch);
    for (size_t i = 0; i < fetch->secret_count; i++) {
        const Secret *secret = fetch->secrets[i].brokered->secret;
        if (!secret_permits(secret, &request, error))
            return http_error(error, 403, "%s", error->message);
        if (route_limits_secret(&fetch->route, secret) && !is_plain_read(fetch))
            return refuse_unlisted(fetch, error);
    }
    return true;
}

static bool is_credential_header(const Fetch *fetch, const char *name) {
    // A browser makes up cookies of its own, so on a read-only host they are left out and not refused.
    if (fetch->is_read_only && strcasecmp(name, "cookie") == 0)
        return false;
    for (size_t i = 0; i < brokered_secret_count; i++) {
        const Secret *secret = brokered_secrets[i].secret;
        if (secret_is_for_host(secret, fetch->endpoint.host, fetch->endpoint.port) &&
            credential_header_is_for(secret, name))
            return true;
    }
    return credential_header_is_likely(name);
}

static bool holds_foreign_credential(const Fetch *fetch, const char *name, const char *value) {
    if (strcasecmp(name, "sec-websocket-protocol") == 0 && !is_credential_header(fetch, name))
        return credential_is_in_protocols(value);
    return is_credential_header(fetch, name) && credential_is_foreign(value);
}

static bool refuse_credential(const Fetch *fetch, const char *place, const char *name, Error *error) {
    AUTO_FREE char *rule = host_rule_for(fetch->endpoint.host, fetch->endpoint.port);
    AUTO_FREE char *word = text_quote_word(rule);
    const char *host_is = fetch->is_read_only ? "is read-only" : "is reached only with the placeholder of a secret";
    return http_error(error, 403,
                      "the %s %.100s holds a credential that sandvault did not give, and %s %s; to allow it, add "
                      "--allow %s",
                      place, name, rule, host_is, word);
}

// With a credential of its own, an agent could send the project to an account that is not the person's.
static bool check_credentials(const Fetch *fetch, Error *error) {
    const HttpHead *head = fetch->head;
    for (size_t i = 0; i < head->names.count; i++)
        if (holds_foreign_credential(fetch, head->names.items[i], head->values.items[i]))
            return refuse_credential(fetch, "header", head->names.items[i], error);
    AUTO_FREE char *parameter = credential_find_in_query(fetch->query, !fetch->is_read_only);
    if (parameter)
        return refuse_credential(fetch, "parameter", parameter, error);
    return true;
}

// Judges all that the head says.
static bool admit(Fetch *fetch, Error *error) {
    if (!check_route(fetch, error))
        return false;
    if (http_is_trace(fetch->head))
        return http_error(error, 403, "%s is never brokered, since its reply repeats the request", fetch->head->method);
    if (aws_claims(fetch)) {
        if (!aws_admit(fetch, error))
            return false;
        return check_secrets_rules(fetch, error);
    }
    if (!find_carried_secrets(fetch, error))
        return false;
    if (fetch->secret_count == 0 && !find_other_rule(fetch, error))
        return false;
    if (!check_secrets_rules(fetch, error))
        return false;
    // A preset's allow rule is for sessions that have no secret for the host.
    bool has_secret = fetch->route.secret || fetch->secret_count > 0;
    fetch->is_guarded = fetch->is_read_only || (has_secret && !fetch->route.is_allowed_by_name);
    if (fetch->is_guarded)
        return check_credentials(fetch, error);
    return true;
}

static bool take_secret(SecretUse *use, Error *error) {
    if (!brokered_secret_charge(use->brokered, error))
        return false;
    if (!use->is_carried)
        return true;
    use->value = secret_value_get(use->brokered, error);
    return use->value != NULL;
}

// A body with no length may be a stream, whose client waits for the server. So none of it is read ahead, unless
// something must judge it.
static bool may_stream(const Fetch *fetch) {
    if (!fetch->head->chunked || fetch->route.confirm || fetch->aws.is_admitted || login_is_for_token_endpoint(fetch))
        return false;
    return !git_push_is_request(fetch->head->method, fetch->path) && !strstr(fetch->path, LFS_API_PATH);
}

bool judge_request(Fetch *fetch, Error *error) {
    if (!admit(fetch, error))
        return false;
    if (may_stream(fetch))
        fetch_invite_body(fetch);
    else if (!fetch_read_body_start(fetch, error))
        return false;
    if (!aws_judge_call(fetch, error))
        return false;
    if (!git_push_approve(fetch, error))
        return false;
    if (!git_lfs_approve(fetch, error))
        return false;
    if (!confirm_request(fetch, error))
        return false;
    // Last, so that a request that is refused costs nothing.
    return judge_take_secrets(fetch, error);
}

bool judge_take_secrets(Fetch *fetch, Error *error) {
    for (size_t i = 0; i < fetch->secret_count; i++)
        if (!take_secret(&fetch->secrets[i], error))
            return false;
    return aws_sign(fetch, error);
}
