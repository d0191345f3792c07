#include "helper/gateway/broker.h"

#include <string.h>

#include "helper/gateway/access.h"
#include "helper/gateway/aws.h"
#include "helper/gateway/credential.h"
#include "helper/gateway/git_lfs.h"
#include "helper/gateway/git_push.h"
#include "helper/gateway/judge.h"
#include "helper/gateway/lfs_tickets.h"
#include "helper/gateway/login.h"
#include "helper/gateway/request_headers.h"
#include "helper/gateway/settings.h"
#include "lib/base/text.h"

static bool shows(const HttpHead *head, const char *placeholder) {
    for (size_t i = 0; i < head->values.count; i++)
        if (credential_shows(placeholder, head->values.items[i]))
            return true;
    return false;
}

// Anyone on the host can reach a gateway that has a token. The usual placeholder holds the token, so it proves that the
// client is the session. One that the policy chose proves nothing.
static bool proves_session(const Fetch *fetch, const BrokeredSecret *brokered) {
    if (shows(fetch->head, brokered->usual_placeholder))
        return true;
    return shows(fetch->head, brokered->placeholder) && access_is_from_session(fetch->body.client);
}

static BrokeredSecret *find_secret(const Fetch *fetch, const char *name, size_t length, Error *error) {
    BrokeredSecret *found = NULL;
    for (size_t i = 0; i < brokered_secret_count; i++) {
        const char *candidate = brokered_secrets[i].secret->name;
        if (strlen(candidate) == length && strncmp(candidate, name, length) == 0)
            found = &brokered_secrets[i];
    }
    // This check comes first, so that a stranger cannot learn which secrets there are.
    bool needs_proof = gateway_settings.token[0] != '\0';
    if (needs_proof && (!found || !proves_session(fetch, found))) {
        http_error(error, 401, "a request to the broker must carry its secret's placeholder in a header");
        return NULL;
    }
    if (!found)
        http_error(error, 404, "this session has no secret named '%.*s'", (int)length, name);
    return found;
}

static bool direct_to_secret(Fetch *fetch, const char *target, Error *error) {
    const char *name = target[0] == '/' ? target + 1 : target;
    size_t length = strcspn(name, "/?");
    // git-lfs adds ".git" to the address of a secret whose url is one repository. No secret has a dot in its name.
    size_t name_length = strcspn(name, "./?");
    BrokeredSecret *brokered =
        find_secret(fetch, name, text_starts_with(name + name_length, ".git/") ? name_length : length, error);
    if (!brokered)
        return false;
    fetch->secrets[fetch->secret_count++] = (SecretUse){.brokered = brokered};
    memcpy(fetch->endpoint.host, brokered->url.host, sizeof fetch->endpoint.host);
    fetch->endpoint.port = brokered->url.port;
    fetch->tls = brokered->url.tls;
    if (!fetch_set_path(fetch, brokered->url.path, name + length, error))
        return false;
    // On this status a client that offers a WebSocket falls back to plain requests at once.
    if (fetch_is_websocket(fetch))
        return http_error(error, 426, "a WebSocket is carried only at the secret's own url");
    return true;
}

// The request goes to the host that was dialled and judged. One that names another is refused, since the client that
// wrote it expects that other host's answer.
static bool direct_to_host(Fetch *fetch, const Target *target, Error *error) {
    if (!fetch_set_path(fetch, "", target->rest, error))
        return false;
    if (strcmp(fetch->head->method, "CONNECT") == 0)
        return http_error(error, 403, "CONNECT is not sent to %s, whose requests are judged", fetch->endpoint.host);
    if (request_headers_override_method(fetch->head))
        return http_error(error, 403,
                          "a header that overrides a POST's method is not sent to %s, whose requests are "
                          "judged; use the method itself",
                          fetch->endpoint.host);
    if (fetch_is_websocket(fetch) && (http_has_body(fetch->head) || strcmp(fetch->head->method, "GET") != 0))
        return http_error(error, 400, "a WebSocket starts with a GET that has no body");
    const char *named = target->endpoint.host;
    if (named[0] && strcmp(named, fetch->endpoint.host) != 0)
        return http_error(error, 403, "a request within a connection to %s names another host, %s",
                          fetch->endpoint.host, named);
    return true;
}

static void send_refusal(Fetch *fetch, const Error *error) {
    if (aws_refuse(fetch, error))
        return;
    // gh shows the status line of a refusal in text, and nothing of our JSON.
    const char *agent = http_header(fetch->head, "user-agent");
    bool wants_text = http_is_from_git(fetch->head) || (agent && strstr(agent, "GitHub CLI"));
    if (!git_push_refuse(fetch, error) && !git_lfs_refuse(fetch, error))
        client_refuse(fetch->body.client, error, !wants_text);
}

// Returns false.
static bool refuse(Fetch *fetch, const Error *error) {
    if (error->code == 403)
        fetch_report_denial(fetch, error->message);
    send_refusal(fetch, error);
    return false;
}

static bool make_request(Fetch *fetch, Fetcher *fetcher) {
    Error error = {0};
    if (fetcher_run(fetcher, fetch, &error))
        return !http_is_last_request(fetch->head);
    // What was denied on the way has been reported already.
    if (error.code != 0)
        send_refusal(fetch, &error);
    return false;
}

static bool judge_and_fetch(Fetch *fetch, Fetcher *fetcher) {
    Error error = {0};
    if (!login_check_request(fetch, &error))
        return refuse(fetch, &error);
    if (!judge_request(fetch, &error))
        return refuse(fetch, &error);
    if (login_is_for_token_endpoint(fetch)) {
        if (!login_answer(fetch, &error))
            refuse(fetch, &error);
        return false;
    }
    return make_request(fetch, fetcher);
}

static bool serve_ticket(Client *client, Fetcher *fetcher, const HttpHead *head, const char *target) {
    AUTO(ticket_request_free) TicketRequest request = {0};
    AUTO(fetch_free) Fetch fetch = {.head = head, .body = request_body_start(client, head)};
    Error error = {0};
    if (!lfs_tickets_admit(&fetch, target, &request, &error))
        return refuse(&fetch, &error);
    return make_request(&fetch, fetcher);
}

bool broker_serve_named(Client *client, Fetcher *fetcher, const HttpHead *head, const char *target) {
    if (text_starts_with(target, LFS_TICKET_PATH))
        return serve_ticket(client, fetcher, head, target);
    AUTO(fetch_free) Fetch fetch = {.head = head, .body = request_body_start(client, head), .is_at_broker = true};
    Error error = {0};
    if (!direct_to_secret(&fetch, target, &error))
        return refuse(&fetch, &error);
    return judge_and_fetch(&fetch, fetcher);
}

bool broker_serve_host(Client *client, Fetcher *fetcher, const HttpHead *head, const Target *target,
                       const Endpoint *endpoint) {
    AUTO(fetch_free)
    Fetch fetch = {
        .head = head,
        .body = request_body_start(client, head),
        .endpoint = *endpoint,
        .tls = client->tls != NULL,
    };
    Error error = {0};
    if (!direct_to_host(&fetch, target, &error))
        return refuse(&fetch, &error);
    return judge_and_fetch(&fetch, fetcher);
}
