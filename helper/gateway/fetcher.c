#include "helper/gateway/fetcher.h"

#include <stdlib.h>

#include "helper/gateway/deadline.h"
#include "helper/gateway/transfer.h"
#include "lib/base/clock.h"

bool fetcher_prepare(Error *error) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(error, "cannot start libcurl");
    return true;
}

void fetcher_free(Fetcher *fetcher) {
    curl_easy_cleanup(fetcher->handle);
    if (fetcher->is_logging)
        connection_log_end(&fetcher->log);
    *fetcher = (Fetcher){0};
}

static bool has_organisations_secret(const Fetch *fetch) {
    for (size_t i = 0; i < fetch->secret_count; i++)
        if (fetch->secrets[i].brokered->is_organisations)
            return true;
    return false;
}

static PrivateAddresses choose_private_addresses(const Fetch *fetch) {
    // Over TLS a secret's host proves itself, whatever its address.
    if (fetch->secret_count > 0 && (fetch->tls || endpoint_is_loopback(&fetch->endpoint)))
        return PRIVATE_ALWAYS;
    if (fetch->has_ticket && fetch->tls)
        return PRIVATE_ALWAYS;
    return fetch->is_read_only ? PRIVATE_IF_READ : PRIVATE_IF_ALLOWED;
}

static bool has_same_terms(const OutboundRequest *first, const OutboundRequest *second) {
    return endpoint_equals(&first->endpoint, &second->endpoint) && first->private == second->private &&
           first->plain_http == second->plain_http && first->direct == second->direct;
}

// Keeps the connection of the last request only if this one would have made the same.
static void prepare_for(Fetcher *fetcher, const Fetch *fetch) {
    // An organisation's secret is kept from the caller too, who could read it with a certificate authority of their
    // own, or if it goes in the clear, with an upstream proxy.
    bool is_organisations = has_organisations_secret(fetch);
    OutboundRequest outbound = {
        .client = fetch->body.client,
        .endpoint = fetch->endpoint,
        .private = choose_private_addresses(fetch),
        .plain_http = !fetch->tls && !fetch_is_websocket(fetch),
        .direct = !fetch->tls && is_organisations,
    };
    bool can_keep = has_same_terms(&outbound, &fetcher->outbound) && is_organisations == fetcher->trusts_only_system;
    if (fetcher->handle && can_keep && !fetch_is_websocket(fetch))
        return;
    fetcher_free(fetcher);
    *fetcher = (Fetcher){
        .handle = curl_easy_init(),
        .server = -1,
        .outbound = outbound,
        .trusts_only_system = is_organisations,
        .log.endpoint = fetch->endpoint,
    };
}

static ConnectionLog log_for_secret(const Fetch *fetch, size_t index) {
    return (ConnectionLog){
        .endpoint = fetch->endpoint,
        .secret = fetch->secrets[index].brokered->secret->name,
        .method = fetch->head->method,
        .path = fetch->path,
    };
}

// The bytes and tokens are counted once, under the first secret.
static void log_further_secrets(const Fetch *fetch, uint64_t status) {
    for (size_t i = 1; i < fetch->secret_count; i++) {
        ConnectionLog log = log_for_secret(fetch, i);
        log.status = status;
        connection_log_begin(&log);
        connection_log_end(&log);
    }
}

// The gateway has no client certificate, and speaks only HTTP/1. These are the ways in which a server refuses that.
static bool may_need_tunnel(const Transfer *transfer, CURLcode result) {
    if (!transfer->fetch->tls)
        return false;
    unsigned status = transfer->reply.status;
    if (result == CURLE_OK)
        return transfer->fetcher->was_asked_for_certificate && status >= 400 && status < 500 && status != 404;
    if (transfer->reply.has_begun)
        return false;
    return transfer->fetcher->was_asked_for_certificate || result == CURLE_SSL_CONNECT_ERROR ||
           result == CURLE_UNSUPPORTED_PROTOCOL;
}

static char *write_advice(const Transfer *transfer, CURLcode result) {
    if (result == CURLE_PEER_FAILED_VERIFICATION)
        return string_copy("; to trust another CA, set SSL_CERT_FILE outside");
    if (!may_need_tunnel(transfer, result))
        return string_copy("");
    const Endpoint *endpoint = &transfer->fetch->endpoint;
    AUTO_FREE char *rule = host_rule_for(endpoint->host, endpoint->port);
    const char *need = transfer->fetcher->was_asked_for_certificate
                           ? "it asked for a client certificate, which the gateway cannot pass on; if it needs one"
                           : "if it needs a client certificate or HTTP/2";
    return string_format("; %s, add \"%s\" to network.tunnel", need, rule);
}

// For a request that got no reply. Returns false.
static bool explain_failure(const Transfer *transfer, CURLcode result, Error *error) {
    if (transfer->failure.code != 0) {
        *error = transfer->failure;
        return false;
    }
    const Fetch *fetch = transfer->fetch;
    AUTO_FREE char *advice = write_advice(transfer, result);
    // libcurl's longer message is not used, since it may quote the server, and the server may quote the key.
    http_error(error, result == CURLE_OPERATION_TIMEDOUT ? 504 : 502, "the request to %s failed: %s%s",
               fetch->endpoint.host, curl_easy_strerror(result), advice);
    // Few programs show the body of a 502, and this one has a cure that only the person can apply.
    if (advice[0])
        fetch_report_denial(fetch, error->message);
    return false;
}

static void report_refusal_by_server(const Transfer *transfer) {
    AUTO_FREE char *advice = write_advice(transfer, CURLE_OK);
    AUTO_FREE char *reason =
        string_format("%s answered %u%s", transfer->fetch->endpoint.host, transfer->reply.status, advice);
    if (advice[0])
        fetch_report_denial(transfer->fetch, reason);
}

static CURLcode run_transfer(Transfer *transfer) {
    if (!transfer->curl)
        return CURLE_FAILED_INIT;
    CURLcode result = fetch_is_websocket(transfer->fetch) ? websocket_run(transfer) : http_transfer_run(transfer);
    // The handle keeps its connection, but forgets the options, which point to what has been freed.
    curl_easy_reset(transfer->curl);
    return result;
}

static bool conclude(Transfer *transfer, CURLcode result, Error *error) {
    Fetch *fetch = transfer->fetch;
    if (result == CURLE_OPERATION_TIMEDOUT && deadline_length_ms() > 0)
        deadline_report(&fetch->endpoint);
    if (!transfer->reply.has_begun)
        return explain_failure(transfer, result, error);
    *error = (Error){0};
    if (result == CURLE_BAD_CONTENT_ENCODING)
        fetch_report_denial(fetch,
                            "a reply was cut off, since it is in an encoding that cannot be searched for the key");
    if (result != CURLE_OK) {
        client_cut_off(fetch->body.client);
        return false;
    }
    report_refusal_by_server(transfer);
    if (transfer->reply.client_has_gone || fetch_is_websocket(fetch))
        return false;
    // A server may answer before it has read the whole body. The rest must not be taken for the next request.
    return request_body_skip(&fetch->body);
}

// With `may_repeat`, a reply that refuses a secret which has been renewed since is dropped, and `*must_repeat` is set.
static bool try_request(Fetcher *fetcher, Fetch *fetch, bool may_repeat, bool *must_repeat, Error *error) {
    prepare_for(fetcher, fetch);
    bool has_secret = fetch->secret_count > 0;
    ConnectionLog own_log = has_secret ? log_for_secret(fetch, 0) : (ConnectionLog){0};
    ConnectionLog *log = has_secret ? &own_log : &fetcher->log;
    Transfer transfer = {
        .fetch = fetch,
        .fetcher = fetcher,
        .curl = fetcher->handle,
        .log = log,
        .last_moved_at = clock_now_ms(),
        .reply = {.fetch = fetch, .log = log, .may_repeat = may_repeat},
    };
    if (fetcher->outbound.plain_http && !fetcher->outbound.direct)
        transfer.proxy = upstream_proxy_for(&fetch->endpoint, true);
    if (has_secret)
        connection_log_begin(log);
    broker_reply_start(&transfer.reply);
    CURLcode result = run_transfer(&transfer);
    broker_reply_finish(&transfer.reply, result == CURLE_OK && transfer.reply.has_begun);
    if (has_secret)
        connection_log_end(log);
    log_further_secrets(fetch, transfer.reply.status);
    *must_repeat = transfer.reply.is_repeated;
    if (*must_repeat)
        return false;
    return conclude(&transfer, result, error);
}

bool fetcher_run(Fetcher *fetcher, Fetch *fetch, Error *error) {
    bool must_repeat = false;
    bool can_go_on = try_request(fetcher, fetch, fetch_has_whole_body(fetch), &must_repeat, error);
    if (!must_repeat)
        return can_go_on;
    return try_request(fetcher, fetch, false, &must_repeat, error);
}
