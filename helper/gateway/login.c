#include "helper/gateway/login.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "helper/gateway/channel.h"
#include "helper/gateway/oauth.h"
#include "helper/gateway/request_headers.h"
#include "helper/gateway/secret_value.h"
#include "helper/gateway/settings.h"
#include "helper/gateway/thread.h"
#include "helper/gateway/token_endpoint.h"
#include "lib/base/layout.h"
#include "lib/base/text.h"

#define TOKEN_EXCHANGE "urn:ietf:params:oauth:grant-type:token-exchange"

// Set before any thread that reads it starts.
static struct {
    BrokeredSecret *brokered; // NULL if the session has no login
    char *agent;
    LoginPurpose purpose;
    LoginRules rules;
    BaseUrl token_url;
    char *token_rule; // the token endpoint, as a rule on requests
} login;

// What a client's refresh is answered with. NULL in a session that has yet to make its login.
static char *grant;
static pthread_mutex_t grant_lock = PTHREAD_MUTEX_INITIALIZER;

static void set_grant(const char *profile) {
    pthread_mutex_lock(&grant_lock);
    free(grant);
    grant = oauth_write_grant(profile);
    pthread_mutex_unlock(&grant_lock);
}

static char *copy_grant(void) {
    pthread_mutex_lock(&grant_lock);
    char *copy = grant ? string_copy(grant) : NULL;
    pthread_mutex_unlock(&grant_lock);
    return copy;
}

bool login_take_settings(Message *message, Error *error) {
    login.agent = string_copy(wire_get_text(message));
    login.purpose = (LoginPurpose)wire_get_number(message, LOGIN_TO_MAKE);
    const char *profile = wire_get_text(message);
    if (!wire_finish(message, error))
        return false;
    if (!login_rules_find(&gateway_settings.policy, &login.rules))
        return error_set(error, "the policy has no agent.login");
    if (!base_url_parse(login.rules.token_url, &login.token_url, error))
        return false;
    AUTO_FREE char *host = host_rule_for(login.token_url.host, login.token_url.port);
    login.token_rule = string_format("%s%s", host, login.token_url.path);
    if (profile[0])
        set_grant(profile);
    for (size_t i = 0; i < brokered_secret_count; i++)
        if (strcmp(brokered_secrets[i].secret->name, login.rules.secret) == 0)
            login.brokered = &brokered_secrets[i];
    if (!login.brokered)
        return error_set(error, "the policy lacks the login's secret");
    return true;
}

// As network.confirm matches, so that no other spelling of a path gets past.
static bool matches(const Fetch *fetch, const char *rule) {
    WebRequest request = fetch_as_request(fetch);
    return request_needs_confirming(&(Rule){.text = (char *)rule}, &request, request_method_is_safe(request.method));
}

bool login_is_for_token_endpoint(const Fetch *fetch) {
    return login.brokered && matches(fetch, login.token_rule);
}

// The host that grants tokens also revokes them, and starts other logins.
static bool changes_account(const Fetch *fetch) {
    const char *host = fetch->endpoint.host;
    if (strcmp(host, login.token_url.host) != 0 || strcmp(host, login.brokered->url.host) == 0)
        return false;
    return !request_method_is_safe(fetch->head->method) && !login_is_for_token_endpoint(fetch);
}

static bool refuse_change(Error *error) {
    return http_error(error, 403,
                      "a session cannot log in or out while it has your stored login; outside, run `sandvault login "
                      "%s` or `sandvault logout %s`",
                      login.agent, login.agent);
}

bool login_check_request(const Fetch *fetch, Error *error) {
    if (!login.brokered)
        return true;
    for (size_t i = 0; i < json_array_size(login.rules.never); i++)
        if (matches(fetch, json_string_value(json_array_get(login.rules.never, i))))
            return http_error(error, 403,
                              "%s %.200s is never sent with a stored login, since its reply is a credential; for an "
                              "API key, see: sandvault secret set --help",
                              fetch->head->method, fetch->path);
    if (login.purpose == LOGIN_TO_USE && changes_account(fetch))
        return refuse_change(error);
    return true;
}

static void send_json(Fetch *fetch, const char *status, const char *body) {
    client_send_last_reply(fetch->body.client, status, "Content-Type: application/json\r\nCache-Control: no-store\r\n",
                           body);
}

// In the form of RFC 6749, which is what the client expects here. It is not reported as a denial.
static void send_oauth_error(Fetch *fetch, long status, const char *code, const char *description) {
    AUTO_FREE char *status_text = string_format("%ld Refused", status);
    AUTO_JSON *reply = json_pack("{s:s, s:o}", "error", code, "error_description", json_from_text(description));
    AUTO_FREE char *body = json_dumps(reply, JSON_COMPACT);
    send_json(fetch, status_text, body);
}

// The client's request is never sent on. Asking for the value has it refreshed, if that is due.
static bool answer_refresh(Fetch *fetch, const json_t *fields, Error *error) {
    AUTO_FREE char *reply = copy_grant();
    if (!reply || strcmp(json_text_at(fields, "refresh_token"), login.rules.refresh_placeholder) != 0)
        return http_error(error, 403, "the refresh token is not the stored login's placeholder, so it is not sent");
    AUTO_FREE char *value = secret_value_get(login.brokered, error);
    if (!value)
        return false;
    send_json(fetch, "200 OK", reply);
    return true;
}

static bool is_granted(const TokenRequest *request) {
    return request->status / 100 == 2;
}

static bool read_tokens(const TokenRequest *request, const char *client_id, LoginTokens *tokens, Error *error) {
    tokens->client_id = string_copy(client_id);
    if (!oauth_parse_grant(&request->reply, &login.rules, login.brokered->placeholder, (uint64_t)time(NULL), tokens,
                           error))
        return http_error(error, 502, "%s granted no token: %s", login.token_url.host, error->message);
    return true;
}

// It quotes nothing of the reply but a well-known code.
static char *describe_refusal(const TokenRequest *request) {
    const char *code = oauth_parse_refusal(&request->reply);
    return string_format("%s answered with status %ld%s%s", login.token_url.host, request->status,
                         code[0] ? " and " : "", code);
}

static void pass_on_refusal(Fetch *fetch, const TokenRequest *request) {
    const char *code = oauth_parse_refusal(&request->reply);
    AUTO_FREE char *description = describe_refusal(request);
    bool is_error = request->status >= 400 && request->status < 600;
    send_oauth_error(fetch, is_error ? request->status : 502, code[0] ? code : "server_error", description);
}

static bool store_tokens(const LoginTokens *tokens, Error *error) {
    AUTO_MESSAGE Message question = {.type = GATEWAY_ASK_STORE};
    login_tokens_put(&question, tokens);
    ChannelAnswer answer = channel_ask(&question);
    if (!answer.yes)
        return http_error(error, 403, "the login cannot be stored: %s", answer.reason);
    return true;
}

static void copy_headers(const Fetch *fetch, StringList *lines) {
    AUTO_LIST StringList names = {0}, values = {0};
    request_headers_list(fetch, &names, &values);
    for (size_t i = 0; i < names.count; i++)
        list_adopt(lines, string_format("%s: %s", names.items[i], values.items[i]));
}

// Sends the client's own request. The client gets placeholders, and only once the tokens are stored.
static bool make_login(Fetch *fetch, const json_t *fields, Error *error) {
    AUTO(token_request_free) TokenRequest request = {.url = &login.token_url, .brokered = login.brokered};
    request.body = buffer_text(&fetch->body_start);
    copy_headers(fetch, &request.headers);
    if (!token_request_run(&request, error))
        return false;
    if (!is_granted(&request)) {
        pass_on_refusal(fetch, &request);
        return true;
    }
    AUTO_LOGIN_TOKENS LoginTokens tokens = {0};
    if (!read_tokens(&request, json_text_at(fields, "client_id"), &tokens, error))
        return false;
    if (!store_tokens(&tokens, error))
        return false;
    set_grant(tokens.profile);
    AUTO_FREE char *reply = copy_grant();
    send_json(fetch, "200 OK", reply);
    return true;
}

static bool answer(Fetch *fetch, Error *error) {
    if (strcmp(fetch->head->method, "POST") != 0 || fetch->body_start.length > LOGIN_MAX_BODY_BYTES)
        return http_error(error, 403, "a token request must be a POST of up to %d bytes", LOGIN_MAX_BODY_BYTES);
    AUTO_JSON *fields = oauth_parse_request(&fetch->body_start);
    if (!fields)
        return http_error(error, 403, "a token request must be a JSON object or a form, with no field given twice");
    const char *grant_type = json_text_at(fields, "grant_type");
    // Whatever it calls itself. In a login, this keeps a copy of the person's login outside from being stored.
    if (json_object_get(fields, "refresh_token") || strcmp(grant_type, "refresh_token") == 0)
        return answer_refresh(fetch, fields, error);
    if (login.purpose != LOGIN_TO_MAKE)
        return refuse_change(error);
    // After each login Codex tries to trade its ID token for an API key, and does without if it cannot.
    if (strcmp(grant_type, TOKEN_EXCHANGE) == 0) {
        send_oauth_error(fetch, 400, "unsupported_grant_type", "sandvault trades no token for another");
        return true;
    }
    return make_login(fetch, fields, error);
}

bool login_answer(Fetch *fetch, Error *error) {
    if (answer(fetch, error))
        return true;
    // The broker reports the others. Few clients show the body of a 502.
    if (error->code != 403)
        fetch_report_denial(fetch, error->message);
    return false;
}

static RefreshOutcome refresh(const LoginTokens *old, LoginTokens *new, Error *error) {
    AUTO_FREE char *body = oauth_write_refresh(old->refresh, old->client_id);
    AUTO(token_request_free) TokenRequest request = {.url = &login.token_url, .brokered = login.brokered, .body = body};
    list_add(&request.headers, "Content-Type: application/json");
    list_add(&request.headers, "User-Agent: sandvault/" SANDVAULT_VERSION);
    if (!token_request_run(&request, error))
        return REFRESH_FAILED;
    if (is_granted(&request))
        return read_tokens(&request, old->client_id, new, error) ? REFRESH_DONE : REFRESH_FAILED;
    AUTO_FREE char *description = describe_refusal(&request);
    error_set(error, "%s", description);
    bool is_final = oauth_refusal_is_final(request.status, oauth_parse_refusal(&request.reply));
    return is_final ? REFRESH_REFUSED : REFRESH_FAILED;
}

// `tokens` is read only if it is done.
static void report_refresh(RefreshOutcome outcome, const char *reason, const LoginTokens *tokens) {
    AUTO_MESSAGE Message report = {.type = GATEWAY_REFRESHED};
    wire_put_number(&report, outcome);
    wire_put_text(&report, reason);
    if (outcome == REFRESH_DONE)
        login_tokens_put(&report, tokens);
    channel_send(&report);
}

// Takes the tokens over.
static void *run_refresh(void *context) {
    AUTO_FREE LoginTokens *old = context;
    AUTO_LOGIN_TOKENS LoginTokens new = {0};
    Error error = {0};
    RefreshOutcome outcome = refresh(old, &new, &error);
    report_refresh(outcome, error.message, &new);
    login_tokens_free(old);
    return NULL;
}

bool login_take_refresh_order(Message *message, Error *error) {
    const char *token = wire_get_text(message);
    const char *client_id = wire_get_text(message);
    if (!wire_finish(message, error))
        return false;
    if (!login.brokered)
        return error_set(error, "the session has no login to refresh");
    LoginTokens *old = memory_allocate(1, sizeof *old);
    *old = (LoginTokens){.refresh = string_copy(token), .client_id = string_copy(client_id)};
    if (gateway_thread_start(NULL, run_refresh, old))
        return true;
    login_tokens_free(old);
    free(old);
    report_refresh(REFRESH_FAILED, "the gateway cannot start a thread", NULL);
    return true;
}
