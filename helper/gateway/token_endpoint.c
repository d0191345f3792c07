#include "helper/gateway/token_endpoint.h"

#include <string.h>

#include "helper/gateway/transfer.h"
#include "lib/proto/login_tokens.h"

// 0 stops the transfer.
static size_t on_reply_body(char *bytes, size_t size, size_t count, void *context) {
    Buffer *reply = context;
    if (reply->length + size * count > LOGIN_MAX_BODY_BYTES)
        return 0;
    buffer_append(reply, bytes, size * count);
    return size * count;
}

static CURLcode post(Transfer *transfer, TokenRequest *request) {
    // "Name:" keeps libcurl from adding a header of its own.
    AUTO(transfer_release_lines) struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    for (size_t i = 0; i < request->headers.count; i++)
        headers = curl_slist_append(headers, request->headers.items[i]);
    if (!transfer->curl || !headers)
        return CURLE_FAILED_INIT;
    SET_OPTION(transfer, CURLOPT_HTTPHEADER, headers);
    SET_OPTION(transfer, CURLOPT_POSTFIELDS, request->body);
    // A reply that is compressed all the same is inflated.
    SET_OPTION(transfer, CURLOPT_ACCEPT_ENCODING, "identity");
    SET_OPTION(transfer, CURLOPT_WRITEFUNCTION, on_reply_body);
    SET_OPTION(transfer, CURLOPT_WRITEDATA, &request->reply);
    CURLcode result = transfer_perform(transfer);
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &request->status);
    return result;
}

// libcurl's longer message is not used, since it may quote the server.
static bool explain_failure(const Transfer *transfer, CURLcode result, Error *error) {
    const char *host = transfer->fetch->endpoint.host;
    if (transfer->failure.code != 0)
        return http_error(error, 502, "%s", transfer->failure.message);
    if (result == CURLE_WRITE_ERROR)
        return http_error(error, 502, "the reply of %s is over the limit of %d bytes", host, LOGIN_MAX_BODY_BYTES);
    const char *advice =
        result == CURLE_PEER_FAILED_VERIFICATION ? "; to trust another CA, set SSL_CERT_FILE outside" : "";
    return http_error(error, 502, "the request to %s failed: %s%s", host, curl_easy_strerror(result), advice);
}

bool token_request_run(TokenRequest *request, Error *error) {
    // It has no client, so none can abandon it.
    AUTO(fetch_free) Fetch fetch = {.head = &(HttpHead){.method = "POST"}, .tls = true};
    memcpy(fetch.endpoint.host, request->url->host, sizeof fetch.endpoint.host);
    fetch.endpoint.port = request->url->port;
    if (!fetch_set_path(&fetch, "", request->url->path, error))
        return false;
    AUTO(fetcher_free) Fetcher fetcher = {.handle = curl_easy_init(), .server = -1};
    // Over TLS the host proves itself, whatever its address.
    fetcher.outbound = (OutboundRequest){.endpoint = fetch.endpoint, .private = PRIVATE_ALWAYS};
    ConnectionLog log = {
        .endpoint = fetch.endpoint,
        .secret = request->brokered->secret->name,
        .method = fetch.head->method,
        .path = fetch.path,
    };
    Transfer transfer = {
        .fetch = &fetch,
        .fetcher = &fetcher,
        .curl = fetcher.handle,
        .log = &log,
        .timeout_ms = LOGIN_REQUEST_TIMEOUT_MS,
    };
    connection_log_begin(&log);
    CURLcode result = post(&transfer, request);
    log.status = (uint64_t)request->status;
    log.sent = strlen(request->body);
    log.received = request->reply.length;
    connection_log_end(&log);
    if (result != CURLE_OK)
        return explain_failure(&transfer, result, error);
    return true;
}

void token_request_free(TokenRequest *request) {
    list_free(&request->headers);
    buffer_free(&request->reply);
}
