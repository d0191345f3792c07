#include "helper/gateway/lfs_tickets.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "helper/gateway/access.h"
#include "helper/gateway/confirm.h"
#include "helper/gateway/credential.h"
#include "helper/gateway/git_channel.h"
#include "helper/gateway/git_lfs.h"
#include "helper/gateway/judge.h"
#include "helper/gateway/settings.h"
#include "helper/gateway/url.h"
#include "lib/base/text.h"
#include "lib/policy/url_path.h"

#define API_PREFIX LFS_TICKET_PATH LFS_API_LABEL "/"
// A redirect cannot set a header, so there the ticket is in the address.
#define REDIRECT_PREFIX LFS_TICKET_PATH "redirect?token="

// Nothing else of the client's goes on, and nothing else of the server's comes back with an object.
static const char *const clients_headers[] = {"accept", "content-type", "range", "user-agent", "connection", NULL};
static const char *const servers_headers[] = {"content-type", "content-range", "retry-after", NULL};

// Such as https://example.com:443.
static char *origin_of(CURLU *url) {
    AUTO_FREE char *scheme = url_part(url, CURLUPART_SCHEME, 0);
    AUTO_FREE char *host = url_part(url, CURLUPART_HOST, 0);
    AUTO_FREE char *port = url_part(url, CURLUPART_PORT, CURLU_DEFAULT_PORT);
    return string_format("%s://%s:%s", scheme, host, port);
}

// A server may redirect to an address that is itself a credential. As in git-lfs, the headers follow only to the same
// origin.
static char *seal_redirect(const json_t *ticket, const char *location) {
    AUTO_URL CURLU *url = curl_url();
    curl_url_set(url, CURLUPART_URL, json_text_at(ticket, "href"), 0);
    AUTO_FREE char *old_origin = origin_of(url);
    if (curl_url_set(url, CURLUPART_URL, location, 0) != CURLUE_OK)
        return NULL;
    AUTO_FREE char *new_origin = origin_of(url);
    AUTO_FREE char *href = url_part(url, CURLUPART_URL, 0);
    AUTO_JSON *contents = json_deep_copy(ticket);
    json_object_set_new(contents, "href", json_from_text(href));
    if (strcasecmp(old_origin, new_origin) != 0)
        json_object_del(contents, "header");
    AUTO_FREE char *sealed = lfs_ticket_seal(git_lfs_key(), contents);
    return sealed ? string_format("http://127.0.0.1:%u" REDIRECT_PREFIX "%s", gateway_settings.port, sealed) : NULL;
}

static char *edit_object_header(const Fetch *fetch, const char *name, const char *value) {
    if (strcasecmp(name, "location") == 0)
        return seal_redirect(fetch->editor_notes, value);
    return http_name_in(name, servers_headers) ? string_copy(value) : NULL;
}

// The page of a redirect repeats its address, and an error from S3 quotes the signature.
static bool is_not_object(unsigned status) {
    return status >= 300;
}

static void drop_body(const Fetch *fetch, Buffer *body) {
    buffer_free(body);
}

static const ReplyEditor object_editor = {edit_object_header, is_not_object, drop_body};

static json_t *open_ticket(const HttpHead *head, const char *target) {
    if (text_starts_with(target, REDIRECT_PREFIX))
        return lfs_ticket_open(git_lfs_key(), target + strlen(REDIRECT_PREFIX));
    const char *authorization = http_header(head, "authorization");
    if (!authorization || !text_starts_with(authorization, LFS_TICKET_SCHEME))
        return NULL;
    const char *ticket = authorization + strlen(LFS_TICKET_SCHEME);
    if (text_starts_with(target, API_PREFIX))
        return git_channel_open_ticket(ticket);
    return lfs_ticket_open(git_lfs_key(), ticket);
}

// `below` is "" for an object. For the API it is the rest of the client's path, and its query.
static bool direct_to_href(Fetch *fetch, const json_t *ticket, const char *below, TicketRequest *request,
                           Error *error) {
    AUTO_URL CURLU *url = curl_url();
    curl_url_set(url, CURLUPART_URL, json_text_at(ticket, "href"), CURLU_PATH_AS_IS);
    AUTO_FREE char *origin_text = origin_of(url);
    BaseUrl origin;
    if (!base_url_parse(origin_text, &origin, &(Error){0}))
        return http_error(error, 502, "the LFS server has named an address that is not an http or https URL");
    memcpy(fetch->endpoint.host, origin.host, sizeof origin.host);
    fetch->endpoint.port = origin.port;
    fetch->tls = origin.tls;
    AUTO_FREE char *path = url_part(url, CURLUPART_PATH, 0);
    if (below[0]) {
        if (text_ends_with(path, "/"))
            path[strlen(path) - 1] = '\0';
        if (!fetch_set_path(fetch, path, below, error))
            return false;
        // What was judged is what is sent.
        free(fetch->written_path);
        fetch->written_path = string_copy(fetch->path);
        return true;
    }
    // The address may be signed, so it stays as it is.
    AUTO_FREE char *query = url_part(url, CURLUPART_QUERY, 0);
    request->query = string_format("%s%s", query[0] ? "?" : "", query);
    fetch->query = request->query;
    fetch->path = string_copy(path);
    fetch->written_path = string_copy(path);
    return true;
}

static void add_header(HttpHead *head, const char *name, const char *value) {
    // A line end would start another header.
    if (!value || strpbrk(name, ": \r\n") || strpbrk(value, "\r\n") || http_header(head, name))
        return;
    http_add_header(head, name, value);
}

static void replace_head(Fetch *fetch, const json_t *ticket, HttpHead *head) {
    const HttpHead *clients = fetch->head;
    *head = (HttpHead){
        .method = string_copy(clients->method),
        .is_http_1_0 = clients->is_http_1_0,
        .chunked = clients->chunked,
        .has_length = clients->has_length,
        .length = clients->length,
    };
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(json_object_get(ticket, "header"), name, value) {
        add_header(head, name, json_string_value(value));
    }
    for (const char *const *kept = clients_headers; *kept; kept++)
        add_header(head, *kept, http_header(clients, *kept));
    fetch->head = head;
}

// A request that stems from a secret counts against it, and is logged under it. It carries that secret only where the
// server asked for the client's own credential, and only within the secret's url.
static void attach_secret(Fetch *fetch, const json_t *ticket, HttpHead *head) {
    for (size_t i = 0; i < brokered_secret_count; i++) {
        BrokeredSecret *brokered = &brokered_secrets[i];
        if (strcmp(brokered->secret->name, json_text_at(ticket, "secret")) != 0)
            continue;
        WebRequest request = fetch_as_request(fetch);
        const char *own = json_text_at(ticket, "authorization");
        bool is_carried = credential_shows_placeholder(brokered, own) && secret_is_for_url(brokered->secret, &request);
        if (is_carried)
            add_header(head, "Authorization", own);
        fetch->secrets[fetch->secret_count++] = (SecretUse){.brokered = brokered, .is_carried = is_carried};
    }
}

// Over TLS a host proves its name. In the clear it might be anything on this machine or its network.
static bool check_host(Fetch *fetch, const json_t *ticket, Error *error) {
    if (!git_channel_check_host(&fetch->endpoint, error))
        return false;
    fetch->route = access_find_route(&fetch->endpoint);
    const char *only_host = json_text_at(ticket, "only_host");
    if (only_host[0] && strcmp(only_host, fetch->endpoint.host) != 0 && fetch->route.decision.verdict != HOST_ALLOWED)
        return http_error(error, 403,
                          "the LFS server keeps its objects at %s, which is not allowed; name the repository in the "
                          "secret's \"repositories\"",
                          fetch->endpoint.host);
    if (fetch->tls || fetch->route.decision.verdict == HOST_ALLOWED || fetch->route.secret)
        return true;
    AUTO_FREE char *reason = policy_explain_host(fetch->route.decision, fetch->endpoint.host, fetch->endpoint.port);
    return http_error(error, 403, "the LFS server has named a plain http address, and %s", reason);
}

static bool is_tickets_request(const HttpHead *head, const json_t *ticket) {
    const char *action = json_text_at(ticket, "action");
    if (head->chunked)
        return false;
    if (strcmp(action, LFS_DOWNLOAD) == 0)
        return strcmp(head->method, "GET") == 0 && head->length == 0;
    if (strcmp(action, LFS_UPLOAD) == 0)
        return strcmp(head->method, "PUT") == 0 && head->length == (uint64_t)json_integer_at(ticket, "size");
    return strcmp(action, LFS_VERIFY) == 0 && strcmp(head->method, "POST") == 0 && head->length <= LFS_MAX_VERIFY_BYTES;
}

static bool judge_object_request(Fetch *fetch, json_t *ticket, Error *error) {
    if (!is_tickets_request(fetch->head, ticket))
        return http_error(error, 403, "the LFS ticket is for another method, or an object of another size");
    fetch->is_lfs = true;
    fetch->editor = &object_editor;
    fetch->editor_notes = json_incref(ticket);
    return true;
}

static bool judge_by_ticket(Fetch *fetch, json_t *ticket, const char *below, Error *error) {
    if (!below[0])
        return judge_object_request(fetch, ticket, error);
    // direct_to_href has seen that it can be normalised.
    AUTO_FREE char *path = url_path_normalise(below);
    AUTO_JSON *claims = json_pack("{ss}", "repository", json_text_at(ticket, "repository"));
    return git_lfs_approve_at(fetch, path + 1, claims, error);
}

bool lfs_tickets_admit(Fetch *fetch, const char *target, TicketRequest *request, Error *error) {
    AUTO_JSON *ticket = open_ticket(fetch->head, target);
    if (!json_text_at(ticket, "href")[0])
        return http_error(error, 400, "the request has no LFS ticket of this session's");
    const char *below = text_starts_with(target, API_PREFIX) ? target + strlen(API_PREFIX) - 1 : "";
    if (!direct_to_href(fetch, ticket, below, request, error))
        return false;
    replace_head(fetch, ticket, &request->head);
    attach_secret(fetch, ticket, &request->head);
    fetch->has_ticket = true;
    fetch->is_guarded = true;
    if (!check_host(fetch, ticket, error))
        return false;
    if (!fetch_read_body_start(fetch, error))
        return false;
    if (!judge_by_ticket(fetch, ticket, below, error))
        return false;
    // Its own error quotes the URL, which may be a credential.
    if (!confirm_request(fetch, &(Error){0}))
        return http_error(error, 403, "the LFS request to %s, which network.confirm holds, was not approved",
                          fetch->endpoint.host);
    return judge_take_secrets(fetch, error);
}

void ticket_request_free(TicketRequest *request) {
    http_head_free(&request->head);
    free(request->query);
}
