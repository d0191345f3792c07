#include "helper/gateway/fetch.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "helper/gateway/deadline.h"
#include "helper/gateway/dial.h"
#include "helper/gateway/reply.h"
#include "helper/gateway/settings.h"
#include "lib/base/descriptor.h"
#include "lib/base/tcp.h"
#include "lib/base/text.h"

enum { START_BYTES = 256 << 10, READ_BYTES = 16 << 10, HANDSHAKE_SECONDS = 60, KEPT_SECONDS = 30 };

typedef struct {
    Fetch *fetch;
    DialRequest dial;
    const CompanyProxy *proxy; // if requests go to it in the clear
    Visit visit;
    BrokerReply reply;
    size_t position; // in the body
    Error failure;   // ours, which says more than libcurl's
} Transfer;

bool fetcher_prepare(Error *error) {
    return curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK || error_set(error, "cannot start libcurl");
}

void fetcher_free(Fetcher *fetcher) {
    curl_easy_cleanup(TAKE(fetcher->handle));
}

void fetch_free(Fetch *fetch) {
    buffer_free(&fetch->start);
    free(fetch->path);
}

Endpoint fetch_endpoint(const Fetch *fetch) {
    Endpoint endpoint = {.port = fetch->brokered->url.port};
    memcpy(endpoint.host, fetch->brokered->url.host, sizeof endpoint.host);
    return endpoint;
}

static bool refuse_body(Error *error) {
    return http_error(error, 400, "the request's body is malformed, cut short or has stalled");
}

bool fetch_read_start(Fetch *fetch, Error *error) {
    if (http_header_lists(fetch->head, "expect", "100-continue"))
        peer_send_text(fetch->body.peer, "HTTP/1.1 100 Continue\r\n\r\n");
    for (ssize_t count = 1; count > 0 && fetch->start.length < START_BYTES;) {
        count = request_body_read(&fetch->body, buffer_reserve(&fetch->start, READ_BYTES), READ_BYTES);
        if (count < 0)
            return refuse_body(error);
        buffer_commit(&fetch->start, (size_t)count);
    }
    return true;
}

static size_t give_body(char *bytes, size_t size, size_t count, void *context) {
    Transfer *transfer = context;
    const Buffer *start = &transfer->fetch->start;
    size_t capacity = size * count, early = transfer->position < start->length ? start->length - transfer->position : 0;
    ssize_t given = (ssize_t)(early < capacity ? early : capacity);
    if (early)
        memcpy(bytes, start->data + transfer->position, (size_t)given);
    else
        given = request_body_read(&transfer->fetch->body, bytes, capacity);
    if (given < 0) {
        refuse_body(&transfer->failure);
        return CURL_READFUNC_ABORT;
    }
    transfer->position += (size_t)given;
    transfer->visit.sent += (uint64_t)given;
    return (size_t)given;
}

static int rewind_body(void *context, curl_off_t offset, int origin) {
    Transfer *transfer = context;
    if (offset != 0 || origin != SEEK_SET || transfer->position > transfer->fetch->start.length)
        return CURL_SEEKFUNC_FAIL;
    transfer->position = 0;
    return CURL_SEEKFUNC_OK;
}

static size_t take_header(char *bytes, size_t size, size_t count, void *reply) {
    return broker_reply_take_header(reply, bytes, size * count) ? size * count : 0;
}

static size_t take_body(char *bytes, size_t size, size_t count, void *reply) {
    return broker_reply_take_body(reply, bytes, size * count) ? size * count : 0;
}

// libcurl neither resolves nor connects: it is handed a connection that the gateway has judged.
static curl_socket_t give_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address) {
    Transfer *transfer = context;
    AUTO_CLOSE int fd = transfer->failure.code ? -1 : dial(&transfer->dial, &transfer->failure);
    if (fd < 0 || !descriptor_set_nonblocking(fd))
        return CURL_SOCKET_BAD;
    transfer->failure.code = 0;
    return descriptor_take(&fd);
}

static int say_connected(void *context, curl_socket_t fd, curlsocktype purpose) {
    return CURL_SOCKOPT_ALREADY_CONNECTED;
}

static struct curl_slist *build_headers(Transfer *transfer) {
    // Ours to write, or a way to make the server do other than what the rules judged.
    static const char *const dropped[] = {"host",
                                          "connection",
                                          "keep-alive",
                                          "proxy-authorization",
                                          "proxy-connection",
                                          "te",
                                          "trailer",
                                          "upgrade",
                                          "http2-settings",
                                          "expect",
                                          "content-length",
                                          "transfer-encoding",
                                          "accept-encoding",
                                          "x-http-method-override",
                                          "x-http-method",
                                          "x-method-override",
                                          "x-original-url",
                                          "x-rewrite-url",
                                          "x-forwarded-host",
                                          NULL};
    const HttpHead *head = transfer->fetch->head;
    struct curl_slist *lines = curl_slist_append(NULL, "Expect:");
    if (!http_header(head, "accept"))
        lines = curl_slist_append(lines, "Accept:");
    for (size_t i = 0; i < head->names.count; i++) {
        const char *name = head->names.items[i], *value = head->values.items[i];
        if (http_name_in(name, dropped))
            continue;
        AUTO_FREE char *swapped = credential_swap(transfer->fetch->brokered, value);
        // "Name;" is libcurl's spelling of a header with no value.
        AUTO_FREE char *line =
            value[0] ? string_format("%s: %s", name, swapped ? swapped : value) : string_format("%s;", name);
        lines = curl_slist_append(lines, line);
        transfer->visit.sent += strlen(name) + strlen(value) + strlen(": \r\n");
    }
    if (transfer->proxy && transfer->proxy->authorization[0]) {
        const char *line = transfer->proxy->authorization;
        AUTO_FREE char *bare = string_format("%.*s", (int)strcspn(line, "\r"), line);
        lines = curl_slist_append(lines, bare);
    }
    return lines;
}

static bool set_connection(CURL *curl, Transfer *transfer, struct curl_slist *no_look_up) {
    struct curl_blob certificates = {(void *)gateway_settings.upstream.certificates,
                                     strlen(gateway_settings.upstream.certificates)};
    bool trusts_caller = certificates.len && !transfer->fetch->brokered->is_organisations;
    return !(curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) || curl_easy_setopt(curl, CURLOPT_PROXY, "") ||
             curl_easy_setopt(curl, CURLOPT_CONNECT_TO, no_look_up) ||
             curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, give_socket) ||
             curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, transfer) ||
             curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, say_connected) ||
             curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)HANDSHAKE_SECONDS) ||
             curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)deadline_length_ms()) ||
             curl_easy_setopt(curl, CURLOPT_MAXAGE_CONN, (long)KEPT_SECONDS) ||
             curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) ||
             curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) ||
             (trusts_caller && curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &certificates)));
}

static bool set_request(CURL *curl, Transfer *transfer, struct curl_slist *headers) {
    const Fetch *fetch = transfer->fetch;
    const HttpHead *head = fetch->head;
    bool tls = fetch->brokered->url.tls;
    AUTO_FREE char *authority = endpoint_format(&transfer->dial.endpoint, tls ? 443 : 80);
    AUTO_FREE char *url = string_format("%s://%s%s%s", tls ? "https" : "http", authority, fetch->path, fetch->query);
    return !(curl_easy_setopt(curl, CURLOPT_URL, url) || curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L) ||
             (transfer->proxy && curl_easy_setopt(curl, CURLOPT_REQUEST_TARGET, url)) ||
             curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers) ||
             curl_easy_setopt(curl, CURLOPT_UPLOAD, (long)(head->chunked || head->has_length)) ||
             curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, head->chunked ? -1 : (curl_off_t)head->length) ||
             (strcmp(head->method, "HEAD") == 0 && curl_easy_setopt(curl, CURLOPT_NOBODY, 1L)) ||
             curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, head->method) ||
             // A reply that is compressed all the same is inflated, and so can be scrubbed.
             curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "identity") ||
             curl_easy_setopt(curl, CURLOPT_READFUNCTION, give_body) ||
             curl_easy_setopt(curl, CURLOPT_READDATA, transfer) ||
             curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, rewind_body) ||
             curl_easy_setopt(curl, CURLOPT_SEEKDATA, transfer) ||
             curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header) ||
             curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer->reply) ||
             curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body) ||
             curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer->reply));
}

static CURLcode perform(CURL *curl, Transfer *transfer) {
    struct curl_slist *headers = build_headers(transfer), *no_look_up = curl_slist_append(NULL, "::127.0.0.1:");
    bool ready = curl && headers && no_look_up && set_connection(curl, transfer, no_look_up) &&
                 set_request(curl, transfer, headers);
    CURLcode result = ready ? curl_easy_perform(curl) : CURLE_FAILED_INIT;
    if (curl)
        curl_easy_reset(curl);
    curl_slist_free_all(headers);
    curl_slist_free_all(no_look_up);
    return result;
}

bool fetch_run(Fetch *fetch, Fetcher *fetcher, Error *error) {
    Endpoint endpoint = fetch_endpoint(fetch);
    bool tls = fetch->brokered->url.tls;
    bool direct = !tls && fetch->brokered->is_organisations;
    Transfer transfer = {
        fetch,
        // Over TLS a name proves itself, whatever its address.
        .dial = {endpoint, .plain_http = !tls, .any_network = tls || endpoint_is_loopback(&endpoint), .direct = direct},
        .proxy = tls || direct ? NULL : company_proxy_for(&endpoint, true),
        .visit = {.endpoint = endpoint, fetch->brokered->secret->name, fetch->head->method, fetch->path},
        .reply = {fetch->body.peer, fetch->head, fetch->brokered, &transfer.visit},
    };
    // A connection that was made for another secret may lead to the proxy.
    if (fetcher->brokered != fetch->brokered)
        fetcher_free(fetcher);
    fetcher->brokered = fetch->brokered;
    fetcher->handle = fetcher->handle ? fetcher->handle : curl_easy_init();
    visit_begin(&transfer.visit);
    broker_reply_start(&transfer.reply);
    CURLcode result = perform(fetcher->handle, &transfer);
    broker_reply_finish(&transfer.reply, result == CURLE_OK && transfer.reply.begun);
    visit_end(&transfer.visit);
    if (result == CURLE_OPERATION_TIMEDOUT && deadline_length_ms())
        deadline_report(&endpoint);
    *error = transfer.reply.begun ? (Error){0} : transfer.failure;
    if (transfer.reply.begun && result != CURLE_OK)
        tcp_reset_on_close(fetch->body.peer->fd);
    // libcurl's longer message is not used, since it may quote the server, and the server the key.
    if (!transfer.reply.begun && !error->code)
        return http_error(error, result == CURLE_OPERATION_TIMEDOUT ? 504 : 502, "the request to %s failed: %s%s",
                          endpoint.host, curl_easy_strerror(result),
                          result == CURLE_PEER_FAILED_VERIFICATION ? "; to trust another CA, set SSL_CERT_FILE outside"
                                                                   : "");
    // A server may answer before it has read the whole body, and what is left of that is no request.
    char unread[READ_BYTES];
    ssize_t count = transfer.reply.begun && result == CURLE_OK && !transfer.reply.abandoned ? 1 : -1;
    while (count > 0)
        count = request_body_read(&fetch->body, unread, sizeof unread);
    return count == 0;
}
