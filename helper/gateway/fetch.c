#include "helper/gateway/fetch.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "helper/gateway/deadline.h"
#include "helper/gateway/outbound.h"
#include "helper/gateway/reply.h"
#include "helper/gateway/settings.h"
#include "helper/gateway/slots.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/tcp.h"
#include "lib/base/text.h"

enum { BODY_START_BYTES = 256 << 10, READ_BYTES = 16 << 10, HANDSHAKE_TIMEOUT_SECONDS = 60, MAX_IDLE_SECONDS = 30 };

// What libcurl's callbacks share during one request.
typedef struct {
    Fetch *fetch;
    OutboundRequest outbound;
    const UpstreamProxy *proxy; // if requests go to it in the clear
    ConnectionLog log;
    BrokerReply reply;
    size_t body_position;
    uint64_t bytes_moved; // both ways, when on_progress last saw more
    int64_t last_moved_at;
    bool lacks_option; // libcurl refused one, so the request must not be made
    Error failure;     // ours, which says more than libcurl's
} Transfer;

// A macro, since an option's value may be of any type.
#define SET_OPTION(transfer, curl, option, value)                                                                      \
    do {                                                                                                               \
        if (curl_easy_setopt(curl, option, value) != CURLE_OK)                                                         \
            (transfer)->lacks_option = true;                                                                           \
    } while (0)

static const char *const dropped_headers[] = {
    // These are about one connection or one framing, so the gateway writes its own.
    "host", "connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer", "upgrade",
    "http2-settings", "expect", "content-length", "transfer-encoding",
    // A reply in an encoding that the gateway cannot read could not be scrubbed.
    "accept-encoding",
    // These could make the server do other than what the rules judged.
    "x-http-method-override", "x-http-method", "x-method-override", "x-original-url", "x-rewrite-url",
    "x-forwarded-host", NULL};

bool fetcher_prepare(Error *error) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(error, "cannot start libcurl");
    return true;
}

void fetcher_free(Fetcher *fetcher) {
    curl_easy_cleanup(TAKE(fetcher->handle));
}

void fetch_free(Fetch *fetch) {
    buffer_free(&fetch->body_start);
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

bool fetch_read_body_start(Fetch *fetch, Error *error) {
    if (http_header_lists(fetch->head, "expect", "100-continue"))
        client_send_text(fetch->body.client, "HTTP/1.1 100 Continue\r\n\r\n");
    while (fetch->body_start.length < BODY_START_BYTES) {
        ssize_t count = request_body_read(&fetch->body, buffer_reserve(&fetch->body_start, READ_BYTES), READ_BYTES);
        if (count < 0)
            return refuse_body(error);
        buffer_commit(&fetch->body_start, (size_t)count);
        if (count == 0)
            break;
    }
    return true;
}

// What was read ahead, and then the rest from the client.
static ssize_t read_body(Transfer *transfer, char *bytes, size_t capacity) {
    const Buffer *start = &transfer->fetch->body_start;
    if (transfer->body_position >= start->length)
        return request_body_read(&transfer->fetch->body, bytes, capacity);
    size_t left = start->length - transfer->body_position;
    size_t count = left < capacity ? left : capacity;
    memcpy(bytes, start->data + transfer->body_position, count);
    return (ssize_t)count;
}

static size_t on_read_body(char *bytes, size_t size, size_t count, void *context) {
    Transfer *transfer = context;
    ssize_t given = read_body(transfer, bytes, size * count);
    if (given < 0) {
        refuse_body(&transfer->failure);
        return CURL_READFUNC_ABORT;
    }
    transfer->body_position += (size_t)given;
    transfer->log.sent += (uint64_t)given;
    return (size_t)given;
}

// The body can be sent again only while no more has gone than was read ahead.
static int on_rewind_body(void *context, curl_off_t offset, int origin) {
    Transfer *transfer = context;
    if (offset != 0 || origin != SEEK_SET || transfer->body_position > transfer->fetch->body_start.length)
        return CURL_SEEKFUNC_FAIL;
    transfer->body_position = 0;
    return CURL_SEEKFUNC_OK;
}

// From this and the next, 0 stops the transfer.
static size_t on_reply_header(char *bytes, size_t size, size_t count, void *reply) {
    if (!broker_reply_take_header(reply, bytes, size * count))
        return 0;
    return size * count;
}

static size_t on_reply_body(char *bytes, size_t size, size_t count, void *reply) {
    if (!broker_reply_take_body(reply, bytes, size * count))
        return 0;
    return size * count;
}

// libcurl calls this at least once a second, also while nothing moves. Any other result than 0 stops the transfer.
static int on_progress(void *context, curl_off_t reply_size, curl_off_t received, curl_off_t body_size,
                       curl_off_t sent) {
    Transfer *transfer = context;
    uint64_t moved = (uint64_t)received + (uint64_t)sent;
    if (moved != transfer->bytes_moved) {
        transfer->bytes_moved = moved;
        transfer->last_moved_at = clock_now_ms();
    }
    if (clock_now_ms() < transfer->last_moved_at + SLOTS_SILENCE_MS / 2)
        return 0;
    return slots_is_abandoned(transfer->outbound.client);
}

// libcurl neither resolves nor connects: it is handed a connection that the gateway has judged.
static curl_socket_t on_open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address) {
    Transfer *transfer = context;
    // libcurl may ask again after a failure, which must not be reported twice.
    if (transfer->failure.code != 0)
        return CURL_SOCKET_BAD;
    AUTO_CLOSE int fd = outbound_connect(&transfer->outbound, &transfer->failure);
    if (fd < 0)
        return CURL_SOCKET_BAD;
    if (!descriptor_set_nonblocking(fd))
        return CURL_SOCKET_BAD;
    // A failed look-up may have left a code here, where the upstream proxy then made the connection.
    transfer->failure.code = 0;
    return descriptor_take(&fd);
}

static int on_socket_options(void *context, curl_socket_t fd, curlsocktype purpose) {
    return CURL_SOCKOPT_ALREADY_CONNECTED;
}

// This is where the secret's value enters a request.
static char *write_header(const BrokeredSecret *brokered, const char *name, const char *value) {
    // libcurl's spelling of a header with no value.
    if (!value[0])
        return string_format("%s;", name);
    AUTO_FREE char *swapped = credential_swap(brokered, value);
    return string_format("%s: %s", name, swapped ? swapped : value);
}

static struct curl_slist *build_headers(Transfer *transfer) {
    const HttpHead *head = transfer->fetch->head;
    // "Name:" keeps libcurl from adding a header of its own.
    struct curl_slist *lines = curl_slist_append(NULL, "Expect:");
    if (!http_header(head, "accept"))
        lines = curl_slist_append(lines, "Accept:");
    for (size_t i = 0; i < head->names.count; i++) {
        const char *name = head->names.items[i];
        const char *value = head->values.items[i];
        if (http_name_in(name, dropped_headers))
            continue;
        AUTO_FREE char *line = write_header(transfer->fetch->brokered, name, value);
        lines = curl_slist_append(lines, line);
        transfer->log.sent += strlen(name) + strlen(value) + strlen(": \r\n");
    }
    if (transfer->proxy && transfer->proxy->authorization[0]) {
        const char *line = transfer->proxy->authorization;
        AUTO_FREE char *without_line_end = string_format("%.*s", (int)strcspn(line, "\r"), line);
        lines = curl_slist_append(lines, without_line_end);
    }
    return lines;
}

static void set_connection_options(Transfer *transfer, CURL *curl, struct curl_slist *no_look_up) {
    SET_OPTION(transfer, curl, CURLOPT_NOSIGNAL, 1L);
    SET_OPTION(transfer, curl, CURLOPT_PROXY, "");
    SET_OPTION(transfer, curl, CURLOPT_CONNECT_TO, no_look_up);
    SET_OPTION(transfer, curl, CURLOPT_OPENSOCKETFUNCTION, on_open_socket);
    SET_OPTION(transfer, curl, CURLOPT_OPENSOCKETDATA, transfer);
    SET_OPTION(transfer, curl, CURLOPT_SOCKOPTFUNCTION, on_socket_options);
    SET_OPTION(transfer, curl, CURLOPT_CONNECTTIMEOUT, (long)HANDSHAKE_TIMEOUT_SECONDS);
    SET_OPTION(transfer, curl, CURLOPT_TIMEOUT_MS, (long)deadline_length_ms());
    SET_OPTION(transfer, curl, CURLOPT_MAXAGE_CONN, (long)MAX_IDLE_SECONDS);
    SET_OPTION(transfer, curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET_OPTION(transfer, curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
}

// An organisation's secret is kept from the caller too, who could read it with a certificate authority of their own.
static void set_trust_options(Transfer *transfer, CURL *curl) {
    char *certificates = gateway_settings.upstream.certificates;
    if (!certificates[0] || transfer->fetch->brokered->is_organisations)
        return;
    struct curl_blob blob = {.data = certificates, .len = strlen(certificates), .flags = CURL_BLOB_NOCOPY};
    SET_OPTION(transfer, curl, CURLOPT_CAINFO_BLOB, &blob);
}

static void set_request_options(Transfer *transfer, CURL *curl, struct curl_slist *headers) {
    const Fetch *fetch = transfer->fetch;
    const HttpHead *head = fetch->head;
    AUTO_FREE char *origin = endpoint_format_origin(&transfer->outbound.endpoint, fetch->brokered->url.tls);
    AUTO_FREE char *url = string_format("%s%s%s", origin, fetch->path, fetch->query);
    SET_OPTION(transfer, curl, CURLOPT_URL, url);
    // The path that was judged is the one that is sent.
    SET_OPTION(transfer, curl, CURLOPT_PATH_AS_IS, 1L);
    if (transfer->proxy)
        SET_OPTION(transfer, curl, CURLOPT_REQUEST_TARGET, url);
    SET_OPTION(transfer, curl, CURLOPT_HTTPHEADER, headers);
    SET_OPTION(transfer, curl, CURLOPT_UPLOAD, (long)(head->chunked || head->has_length));
    curl_off_t body_size = head->chunked ? -1 : (curl_off_t)head->length;
    SET_OPTION(transfer, curl, CURLOPT_INFILESIZE_LARGE, body_size);
    if (strcmp(head->method, "HEAD") == 0)
        SET_OPTION(transfer, curl, CURLOPT_NOBODY, 1L);
    SET_OPTION(transfer, curl, CURLOPT_CUSTOMREQUEST, head->method);
    // A reply that is compressed all the same is inflated, and so can be scrubbed.
    SET_OPTION(transfer, curl, CURLOPT_ACCEPT_ENCODING, "identity");
}

static void set_callback_options(Transfer *transfer, CURL *curl) {
    SET_OPTION(transfer, curl, CURLOPT_READFUNCTION, on_read_body);
    SET_OPTION(transfer, curl, CURLOPT_READDATA, transfer);
    SET_OPTION(transfer, curl, CURLOPT_SEEKFUNCTION, on_rewind_body);
    SET_OPTION(transfer, curl, CURLOPT_SEEKDATA, transfer);
    SET_OPTION(transfer, curl, CURLOPT_HEADERFUNCTION, on_reply_header);
    SET_OPTION(transfer, curl, CURLOPT_HEADERDATA, &transfer->reply);
    SET_OPTION(transfer, curl, CURLOPT_WRITEFUNCTION, on_reply_body);
    SET_OPTION(transfer, curl, CURLOPT_WRITEDATA, &transfer->reply);
    SET_OPTION(transfer, curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    SET_OPTION(transfer, curl, CURLOPT_XFERINFODATA, transfer);
    SET_OPTION(transfer, curl, CURLOPT_NOPROGRESS, 0L);
}

static void release_lines(struct curl_slist **lines) {
    curl_slist_free_all(*lines);
}

static CURLcode perform(Transfer *transfer, CURL *curl) {
    AUTO(release_lines) struct curl_slist *headers = build_headers(transfer);
    // Maps every name to an address, so that libcurl looks nothing up. Nothing connects there: see on_open_socket.
    AUTO(release_lines) struct curl_slist *no_look_up = curl_slist_append(NULL, "::127.0.0.1:");
    if (!curl || !headers || !no_look_up)
        return CURLE_FAILED_INIT;
    set_connection_options(transfer, curl, no_look_up);
    set_trust_options(transfer, curl);
    set_request_options(transfer, curl, headers);
    set_callback_options(transfer, curl);
    CURLcode result = CURLE_FAILED_INIT;
    if (!transfer->lacks_option)
        result = curl_easy_perform(curl);
    // The handle keeps its connection, but forgets the options, which point to what is about to be freed.
    curl_easy_reset(curl);
    return result;
}

// NULL if libcurl cannot make one.
static CURL *handle_for(Fetcher *fetcher, const BrokeredSecret *brokered) {
    // A connection that was made for another secret may lead to the upstream proxy, which this one may have to avoid.
    if (fetcher->brokered != brokered)
        fetcher_free(fetcher);
    fetcher->brokered = brokered;
    if (!fetcher->handle)
        fetcher->handle = curl_easy_init();
    return fetcher->handle;
}

static void start_transfer(Transfer *transfer, Fetch *fetch) {
    BrokeredSecret *brokered = fetch->brokered;
    Endpoint endpoint = fetch_endpoint(fetch);
    bool tls = brokered->url.tls;
    OutboundRequest outbound = {
        .client = fetch->body.client,
        .endpoint = endpoint,
        .plain_http = !tls,
        // Over TLS a name proves itself, whatever its address.
        .allows_private = tls || endpoint_is_loopback(&endpoint),
        // The caller chooses the upstream proxy, which would see an organisation's secret in the clear.
        .direct = !tls && brokered->is_organisations,
    };
    *transfer = (Transfer){
        .fetch = fetch,
        .outbound = outbound,
        .last_moved_at = clock_now_ms(),
        .log = {.endpoint = endpoint,
                .secret = brokered->secret->name,
                .method = fetch->head->method,
                .path = fetch->path},
        .reply = {.client = fetch->body.client, .request = fetch->head, .brokered = brokered, .log = &transfer->log},
    };
    if (outbound.plain_http && !outbound.direct)
        transfer->proxy = upstream_proxy_for(&endpoint, true);
    connection_log_begin(&transfer->log);
    broker_reply_start(&transfer->reply);
}

// For a request that got no reply. Returns false.
static bool explain_failure(const Transfer *transfer, CURLcode result, Error *error) {
    if (transfer->failure.code != 0) {
        *error = transfer->failure;
        return false;
    }
    int status = result == CURLE_OPERATION_TIMEDOUT ? 504 : 502;
    const char *advice =
        result == CURLE_PEER_FAILED_VERIFICATION ? "; to trust another CA, set SSL_CERT_FILE outside" : "";
    // libcurl's longer message is not used, since it may quote the server, and the server may quote the key.
    return http_error(error, status, "the request to %s failed: %s%s", transfer->outbound.endpoint.host,
                      curl_easy_strerror(result), advice);
}

bool fetch_run(Fetch *fetch, Fetcher *fetcher, Error *error) {
    CURL *curl = handle_for(fetcher, fetch->brokered);
    Transfer transfer;
    start_transfer(&transfer, fetch);
    CURLcode result = perform(&transfer, curl);
    broker_reply_finish(&transfer.reply, result == CURLE_OK && transfer.reply.has_begun);
    connection_log_end(&transfer.log);
    if (result == CURLE_OPERATION_TIMEDOUT && deadline_length_ms() > 0)
        deadline_report(&transfer.outbound.endpoint);
    if (!transfer.reply.has_begun)
        return explain_failure(&transfer, result, error);
    *error = (Error){0};
    if (result != CURLE_OK) {
        // The client must not take a reply that was cut short for a whole one.
        tcp_reset_on_close(fetch->body.client->fd);
        return false;
    }
    if (transfer.reply.client_has_gone)
        return false;
    // A server may answer before it has read the whole body. The rest must not be taken for the next request.
    return request_body_skip(&fetch->body);
}
