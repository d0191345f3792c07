#include "helper/gateway/broker.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "helper/gateway/channel.h"
#include "helper/gateway/settings.h"
#include "helper/gateway/smart_http.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/policy/network.h"
#include "lib/policy/repository.h"

// The person sees every change that they approve, so a push may hold only as many as a question can.
enum { LONGEST_PUSH_QUESTION = 4096 };

static BrokeredSecret *secrets;
static size_t secret_count;

static bool load_secret(BrokeredSecret *brokered, const Secret *secret, Error *error) {
    *brokered = (BrokeredSecret){secret, variables_get(&gateway_settings.values, secret->name)};
    if (!brokered->value || !secret->url.text || strpbrk(brokered->value, "\r\n"))
        return error_set(error, "the secret %s needs a url, and a value of one line", secret->name);
    brokered->is_organisations = list_contains(&gateway_settings.organisations, secret->name);
    brokered->placeholder = string_format(GATEWAY_PLACEHOLDER_FORMAT, gateway_settings.token, secret->name);
    if (!base_url_parse(secret->url.text, &brokered->url, error))
        return false;
    secret_list_repositories(secret, &brokered->url, &brokered->repositories);
    brokered->push_until = memory_allocate(brokered->repositories.count, sizeof *brokered->push_until);
    return true;
}

bool broker_load(Error *error) {
    const Policy *policy = &gateway_settings.policy;
    secret_count = policy->network.offline.number ? 0 : policy->secrets.count;
    secrets = memory_allocate(secret_count, sizeof *secrets);
    for (size_t i = 0; i < secret_count; i++)
        if (!load_secret(&secrets[i], &policy->secrets.items[i], error))
            return false;
    return secret_count == 0 || fetcher_prepare(error);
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
    // Anyone on the host can reach a gateway that has a token. The placeholder holds it.
    if (gateway_settings.token[0] && !(found && shows_placeholder(head, found))) {
        http_error(error, 401, "a request to the broker must carry its secret's placeholder in a header");
        return NULL;
    }
    if (!found)
        http_error(error, 404, "this session has no secret named '%.*s'", (int)length, name);
    return found;
}

// `rest` is what follows the secret's name.
static bool find_path(Fetch *fetch, const char *rest, Error *error) {
    const BaseUrl *url = &fetch->brokered->url;
    AUTO_FREE char *below = target_normalise_path(rest);
    fetch->query = rest + strcspn(rest, "?");
    fetch->path = !below ? string_format("%s%.*s", url->path, (int)(fetch->query - rest), rest)
                         : string_format("%s%s", url->path, url->path[0] && rest[0] != '/' ? "" : below);
    // The url's own path may be the caller's addition to the one that a value was stored with.
    return (below && !target_could_climb(url->path)) ||
           http_error(error, 403, "the path is malformed, or could be read as leaving its folder");
}

// The index of the repository that the request is for, or -1.
static ssize_t find_repository(const Fetch *fetch) {
    const StringList *repositories = &fetch->brokered->repositories;
    for (size_t i = 0; i < repositories->count; i++)
        if (smart_http_reaches(repositories->items[i], fetch->head->method, fetch->path))
            return (ssize_t)i;
    return -1;
}

static bool check_rules(const Fetch *fetch, Error *error) {
    const Secret *secret = fetch->brokered->secret;
    const BaseUrl *url = &fetch->brokered->url;
    const char *method = fetch->head->method;
    HostDecision decision = policy_judge_host(&gateway_settings.policy, url->host, url->port);
    if (decision.verdict == HOST_DENIED) {
        AUTO_FREE char *reason = policy_explain_host(decision, url->host, url->port);
        return http_error(error, 403, "%s", reason);
    }
    if (strcasecmp(method, "TRACE") == 0 || strcasecmp(method, "TRACK") == 0)
        return http_error(error, 403, "%s is never brokered, since its reply repeats the request", method);
    bool has_repositories = fetch->brokered->repositories.count > 0;
    if (find_repository(fetch) >= 0 || (!has_repositories && secret->allow.count == 0))
        return true;
    for (size_t i = 0; i < secret->allow.count; i++)
        if (target_matches_rule(secret->allow.items[i].text, method, fetch->path))
            return true;
    return http_error(error, 403, "%s %.200s is not in secrets.%s.%s; to allow it, add it there", method, fetch->path,
                      secret->name, has_repositories ? "repositories or .allow" : "allow");
}

static bool refuse_spent(const Secret *secret, const char *unit, uint64_t budget, Error *error) {
    return http_error(error, 403,
                      "%s has used its budget of %" PRIu64 " %s; start a new session, or raise "
                      "secrets.%s.budget.%s",
                      secret->name, budget, unit, secret->name, unit);
}

static bool spend(BrokeredSecret *brokered, Error *error) {
    const Secret *secret = brokered->secret;
    if (secret->budget_tokens.present && brokered->tokens >= secret->budget_tokens.number)
        return refuse_spent(secret, "tokens", secret->budget_tokens.number, error);
    if (secret->budget_requests.present && ++brokered->requests > secret->budget_requests.number)
        return refuse_spent(secret, "requests", secret->budget_requests.number, error);
    return true;
}

static bool approve_push(const Fetch *fetch, Error *error) {
    AUTO_LIST StringList changes = {0};
    if (http_header(fetch->head, "content-encoding") ||
        !smart_http_parse_push(buffer_text(&fetch->start), fetch->start.length, &changes))
        return http_error(error, 403, "the push does not start with a plain, unsigned list of refs");
    ssize_t repository = find_repository(fetch);
    _Atomic int64_t *until = repository < 0 ? NULL : &fetch->brokered->push_until[repository];
    // Before a large push git tries its credentials with a bare flush packet.
    bool is_probe = changes.count == 0 && fetch->start.length == strlen("0000");
    if (is_probe || (until && *until > clock_now_ms()))
        return true;
    AUTO_FREE char *list = list_join(&changes, ", ");
    AUTO_FREE char *question = string_format("push to %s%.*s: %s", fetch->brokered->url.host,
                                             (int)(strrchr(fetch->path, '/') - fetch->path), fetch->path, list);
    if (strlen(question) > LONGEST_PUSH_QUESTION)
        return http_error(error, 403, "a push of %zu refs is too long to show for approval; push fewer at a time",
                          changes.count);
    ChannelAnswer answer = channel_ask_text(question);
    if (answer.yes && until)
        *until = clock_now_ms() + (int64_t)answer.lasts_ms;
    return answer.yes || http_error(error, 403, "the push was not approved: %s", answer.reason);
}

static void report_denial(const Fetch *fetch, const Error *error) {
    Endpoint endpoint = fetch_endpoint(fetch);
    Denial denial = {&endpoint, .secret = fetch->brokered->secret->name, .method = fetch->head->method,
                     .path = fetch->path};
    channel_report_denial(&denial, error->message);
}

static void refuse(const Fetch *fetch, const Error *error) {
    const char *agent = http_header(fetch->head, "user-agent");
    bool is_git = agent && text_starts_with(agent, "git/");
    if (!is_git ||
        !memmem(buffer_text(&fetch->start), fetch->start.length, " side-band-64k", strlen(" side-band-64k"))) {
        peer_refuse(fetch->body.peer, error, !is_git);
        return;
    }
    // git shows nothing of a failed POST but its status. It does show what comes on band 3, and then fails.
    AUTO_FREE char *text = string_format("\3sandvault: %s\n", error->message);
    AUTO_FREE char *packet = string_format("%04zx%s", strlen(text) + 4, text);
    char unread[4096];
    for (RequestBody body = fetch->body; request_body_read(&body, unread, sizeof unread) > 0;)
        continue;
    peer_conclude(fetch->body.peer, "200 OK", "Content-Type: application/x-git-receive-pack-result\r\n", packet);
}

// A client that offers a WebSocket falls back to plain requests at once on this status.
static bool check_upgrade(const Fetch *fetch, Error *error) {
    return !http_header_lists(fetch->head, "upgrade", "websocket") ||
           http_error(error, 426, "the broker carries no WebSocket");
}

static bool admit(Fetch *fetch, const char *rest, Error *error) {
    if (find_path(fetch, rest, error) && check_upgrade(fetch, error) && check_rules(fetch, error) &&
        fetch_read_start(fetch, error) &&
        (!smart_http_is_push(fetch->head->method, fetch->path) || approve_push(fetch, error)) &&
        spend(fetch->brokered, error))
        return true;
    if (error->code == 403)
        report_denial(fetch, error);
    return false;
}

bool broker_serve(Peer *peer, Fetcher *fetcher, const HttpHead *head, const char *target) {
    AUTO(fetch_free) Fetch fetch = {.head = head, .body = request_body_start(peer, head)};
    Error error = {0};
    const char *name = target + (target[0] == '/');
    size_t length = strcspn(name, "/?");
    fetch.brokered = find_secret(head, name, length, &error);
    if (fetch.brokered && admit(&fetch, name + length, &error) && fetch_run(&fetch, fetcher, &error))
        return !head->old && !http_header_lists(head, "connection", "close");
    if (error.code)
        refuse(&fetch, &error);
    return false;
}
