#include "helper/gateway/broker.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "helper/gateway/channel.h"
#include "helper/gateway/settings.h"
#include "helper/gateway/smart_http.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/policy/network.h"
#include "lib/policy/repository.h"
#include "lib/policy/url_path.h"

// In git's protocol: the packet that ends a list, and the capability by which a client accepts error messages.
#define GIT_FLUSH_PACKET "0000"
#define GIT_SIDE_BAND " side-band-64k"

// The person sees every change that they approve, so a push may hold only as many as a question can.
enum { MAX_PUSH_QUESTION_BYTES = 4096 };

// After broker_load only their atomic fields change.
static BrokeredSecret *secrets;
static size_t secret_count;

static bool load_secret(BrokeredSecret *brokered, const Secret *secret, Error *error) {
    const char *value = variables_get(&gateway_settings.secret_values, secret->name);
    // The value goes into a header, which a line end would split.
    if (!value || !secret->url.text || strpbrk(value, "\r\n"))
        return error_set(error, "the secret %s needs a url, and a value of one line", secret->name);
    *brokered = (BrokeredSecret){
        .secret = secret,
        .value = value,
        .is_organisations = list_contains(&gateway_settings.organisation_secrets, secret->name),
        .placeholder = string_format(GATEWAY_PLACEHOLDER_FORMAT, gateway_settings.token, secret->name),
    };
    if (!base_url_parse(secret->url.text, &brokered->url, error))
        return false;
    secret_list_repositories(secret, &brokered->url, &brokered->repositories);
    brokered->push_approved_until =
        memory_allocate(brokered->repositories.count, sizeof *brokered->push_approved_until);
    return true;
}

bool broker_load(Error *error) {
    const Policy *policy = &gateway_settings.policy;
    secret_count = policy->network.offline.number ? 0 : policy->secrets.count;
    secrets = memory_allocate(secret_count, sizeof *secrets);
    for (size_t i = 0; i < secret_count; i++)
        if (!load_secret(&secrets[i], &policy->secrets.items[i], error))
            return false;
    if (secret_count == 0)
        return true;
    return fetcher_prepare(error);
}

static bool shows_placeholder(const HttpHead *head, const BrokeredSecret *brokered) {
    for (size_t i = 0; i < head->values.count; i++) {
        AUTO_FREE char *swapped = credential_swap(brokered, head->values.items[i]);
        if (swapped)
            return true;
    }
    return false;
}

static BrokeredSecret *find_secret(const HttpHead *head, const char *name, size_t length, Error *error) {
    BrokeredSecret *found = NULL;
    for (size_t i = 0; i < secret_count; i++)
        if (strlen(secrets[i].secret->name) == length && strncmp(secrets[i].secret->name, name, length) == 0)
            found = &secrets[i];
    // Anyone on the host can reach a gateway that has a token. The placeholder holds the token, so it proves that the
    // client is the session. This check comes first, so that a stranger cannot learn which secrets there are.
    bool needs_proof = gateway_settings.token[0] != '\0';
    if (needs_proof && (!found || !shows_placeholder(head, found))) {
        http_error(error, 401, "a request to the broker must carry its secret's placeholder in a header");
        return NULL;
    }
    if (!found)
        http_error(error, 404, "this session has no secret named '%.*s'", (int)length, name);
    return found;
}

// `rest` is what follows the secret's name. The path is set even if it is refused, for the report.
static bool resolve_path(Fetch *fetch, const char *rest, Error *error) {
    const char *base = fetch->brokered->url.path;
    fetch->query = rest + strcspn(rest, "?");
    AUTO_FREE char *normalised = url_path_normalise(rest);
    if (!normalised)
        fetch->path = string_format("%s%.*s", base, (int)(fetch->query - rest), rest);
    else if (base[0] && rest[0] != '/')
        fetch->path = string_copy(base);
    else
        fetch->path = string_format("%s%s", base, normalised);
    // The base is checked too: a policy may have added to the path that a value was stored with.
    if (!normalised || url_path_could_climb(base))
        return http_error(error, 403, "the path is malformed, or could be read as leaving its folder");
    return true;
}

// The index of the repository that the request is for, or -1.
static ssize_t find_repository(const Fetch *fetch) {
    const StringList *repositories = &fetch->brokered->repositories;
    for (size_t i = 0; i < repositories->count; i++)
        if (repository_takes_request(repositories->items[i], fetch->head->method, fetch->path))
            return (ssize_t)i;
    return -1;
}

static bool check_rules(const Fetch *fetch, Error *error) {
    const Secret *secret = fetch->brokered->secret;
    const BaseUrl *url = &fetch->brokered->url;
    const char *method = fetch->head->method;
    // A secret's host needs no allow rule, but a deny rule still holds.
    HostDecision decision = policy_judge_host(&gateway_settings.policy, url->host, url->port);
    if (decision.verdict == HOST_DENIED) {
        AUTO_FREE char *reason = policy_explain_host(decision, url->host, url->port);
        return http_error(error, 403, "%s", reason);
    }
    if (http_is_trace(fetch->head))
        return http_error(error, 403, "%s is never brokered, since its reply repeats the request", method);
    bool has_repositories = fetch->brokered->repositories.count > 0;
    bool is_unrestricted = !has_repositories && secret->allow.count == 0;
    if (is_unrestricted || find_repository(fetch) >= 0)
        return true;
    for (size_t i = 0; i < secret->allow.count; i++)
        if (url_path_matches_rule(secret->allow.items[i].text, method, fetch->path))
            return true;
    return http_error(error, 403, "%s %.200s is not in secrets.%s.%s; to allow it, add it there", method, fetch->path,
                      secret->name, has_repositories ? "repositories or .allow" : "allow");
}

static bool refuse_over_budget(const Secret *secret, const char *unit, uint64_t budget, Error *error) {
    return http_error(error, 403,
                      "%s has used its budget of %" PRIu64 " %s; start a new session, or raise "
                      "secrets.%s.budget.%s",
                      secret->name, budget, unit, secret->name, unit);
}

static bool charge_budget(BrokeredSecret *brokered, Error *error) {
    const Secret *secret = brokered->secret;
    if (secret->budget_tokens.present && brokered->tokens >= secret->budget_tokens.number)
        return refuse_over_budget(secret, "tokens", secret->budget_tokens.number, error);
    if (!secret->budget_requests.present)
        return true;
    // Counted and read in one atomic step, so that two threads cannot both take the last request.
    uint64_t earlier_requests = atomic_fetch_add(&brokered->requests, 1);
    if (earlier_requests >= secret->budget_requests.number)
        return refuse_over_budget(secret, "requests", secret->budget_requests.number, error);
    return true;
}

static bool list_pushed_changes(const Fetch *fetch, StringList *changes) {
    // The server would decode the body, and might then read other changes than those that are read here.
    if (http_header(fetch->head, "content-encoding"))
        return false;
    return smart_http_parse_push(buffer_text(&fetch->body_start), fetch->body_start.length, changes);
}

static bool approve_push(const Fetch *fetch, Error *error) {
    AUTO_LIST StringList changes = {0};
    if (!list_pushed_changes(fetch, &changes))
        return http_error(error, 403, "the push does not start with a plain, unsigned list of refs");
    // Before a large push git tries its credentials with a bare flush packet, which changes nothing.
    if (changes.count == 0 && fetch->body_start.length == strlen(GIT_FLUSH_PACKET))
        return true;
    ssize_t repository = find_repository(fetch);
    _Atomic int64_t *approved_until = repository < 0 ? NULL : &fetch->brokered->push_approved_until[repository];
    if (approved_until && *approved_until > clock_now_ms())
        return true;
    AUTO_FREE char *list = list_join(&changes, ", ");
    int repository_length = (int)(strrchr(fetch->path, '/') - fetch->path);
    AUTO_FREE char *question =
        string_format("push to %s%.*s: %s", fetch->brokered->url.host, repository_length, fetch->path, list);
    if (strlen(question) > MAX_PUSH_QUESTION_BYTES)
        return http_error(error, 403, "a push of %zu refs is too long to show for approval; push fewer at a time",
                          changes.count);
    ChannelAnswer answer = channel_ask_text(question);
    if (!answer.yes)
        return http_error(error, 403, "the push was not approved: %s", answer.reason);
    if (approved_until)
        *approved_until = clock_now_ms() + (int64_t)answer.lasts_ms;
    return true;
}

static bool judge_request(Fetch *fetch, const char *rest, Error *error) {
    if (!resolve_path(fetch, rest, error))
        return false;
    // On this status a client that offers a WebSocket falls back to plain requests at once.
    if (http_header_lists(fetch->head, "upgrade", "websocket"))
        return http_error(error, 426, "the broker carries no WebSocket");
    if (!check_rules(fetch, error))
        return false;
    if (!fetch_read_body_start(fetch, error))
        return false;
    bool is_push = smart_http_is_push(fetch->head->method, fetch->path);
    if (is_push && !approve_push(fetch, error))
        return false;
    // Last, so that a request that is refused costs nothing.
    return charge_budget(fetch->brokered, error);
}

static void report_denial(const Fetch *fetch, const Error *error) {
    Endpoint endpoint = fetch_endpoint(fetch);
    Denial denial = {
        .endpoint = &endpoint,
        .secret = fetch->brokered->secret->name,
        .method = fetch->head->method,
        .path = fetch->path,
    };
    channel_report_denial(&denial, error->message);
}

// git shows nothing of a failed POST but its status. It does show what comes on side band 3, and then fails.
static void refuse_on_side_band(Fetch *fetch, const Error *error) {
    AUTO_FREE char *text = string_format("\3sandvault: %s\n", error->message);
    // A packet starts with four digits, which count themselves.
    AUTO_FREE char *packet = string_format("%04zx%s", strlen(text) + 4, text);
    // The reply says that the request succeeded, so all of it is read first, as a server would.
    request_body_skip(&fetch->body);
    client_send_last_reply(fetch->body.client, "200 OK", "Content-Type: application/x-git-receive-pack-result\r\n",
                           packet);
}

static void refuse(Fetch *fetch, const Error *error) {
    const char *agent = http_header(fetch->head, "user-agent");
    bool is_git = agent && text_starts_with(agent, "git/");
    const Buffer *body = &fetch->body_start;
    if (is_git && memmem(buffer_text(body), body->length, GIT_SIDE_BAND, strlen(GIT_SIDE_BAND)))
        refuse_on_side_band(fetch, error);
    else
        client_refuse(fetch->body.client, error, !is_git);
}

static bool judge_and_fetch(Fetch *fetch, Fetcher *fetcher, const char *target, Error *error) {
    const char *name = target[0] == '/' ? target + 1 : target;
    size_t length = strcspn(name, "/?");
    fetch->brokered = find_secret(fetch->head, name, length, error);
    if (!fetch->brokered)
        return false;
    if (!judge_request(fetch, name + length, error)) {
        if (error->code == 403)
            report_denial(fetch, error);
        return false;
    }
    return fetch_run(fetch, fetcher, error);
}

bool broker_serve(Client *client, Fetcher *fetcher, const HttpHead *head, const char *target) {
    AUTO(fetch_free) Fetch fetch = {.head = head, .body = request_body_start(client, head)};
    Error error = {0};
    if (judge_and_fetch(&fetch, fetcher, target, &error))
        return !http_is_last_request(head);
    if (error.code != 0)
        refuse(&fetch, &error);
    return false;
}
