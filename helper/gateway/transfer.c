#include "helper/gateway/transfer.h"

#include "helper/gateway/deadline.h"
#include "helper/gateway/server_trust.h"
#include "helper/gateway/slots.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"

enum { HANDSHAKE_TIMEOUT_SECONDS = 60, MAX_IDLE_SECONDS = 30 };

// libcurl calls this at least once a second, also while nothing moves. Any other result than 0 stops the transfer.
static int on_progress(void *context, curl_off_t reply_size, curl_off_t received, curl_off_t body_size,
                       curl_off_t sent) {
    Transfer *transfer = context;
    uint64_t moved = (uint64_t)received + (uint64_t)sent;
    if (moved != transfer->bytes_moved) {
        transfer->bytes_moved = moved;
        transfer->last_moved_at = clock_now_ms();
    }
    // What waits for more to come must not wait for long.
    if (clock_now_ms() > transfer->last_moved_at)
        broker_reply_flush(&transfer->reply);
    if (clock_now_ms() < transfer->last_moved_at + SLOTS_SILENCE_MS / 2)
        return 0;
    return slots_is_abandoned(transfer->fetch->body.client);
}

// When a kept connection dies with no reply, libcurl sends the request again on a new one. But the server may have
// acted on it, and only the client knows whether twice does harm.
static bool would_repeat_change(const Transfer *transfer) {
    long sent = 0;
    curl_easy_getinfo(transfer->curl, CURLINFO_REQUEST_SIZE, &sent);
    return sent > 0 && !request_method_is_safe(transfer->fetch->head->method);
}

// libcurl neither resolves nor connects: it is handed a connection that the gateway has judged.
static curl_socket_t on_open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address) {
    Transfer *transfer = context;
    Fetcher *fetcher = transfer->fetcher;
    // libcurl may ask again after a failure, which must not be reported twice.
    if (transfer->failure.code != 0)
        return CURL_SOCKET_BAD;
    if (would_repeat_change(transfer)) {
        http_error(&transfer->failure, 502, "%s closed the connection with no reply", fetcher->outbound.endpoint.host);
        return CURL_SOCKET_BAD;
    }
    AUTO_CLOSE int fd = outbound_connect(&fetcher->outbound, &transfer->failure);
    if (fd < 0)
        return CURL_SOCKET_BAD;
    if (!descriptor_set_nonblocking(fd))
        return CURL_SOCKET_BAD;
    // A failed look-up may have left a code here, where the upstream proxy then made the connection.
    transfer->failure.code = 0;
    if (transfer->log == &fetcher->log && !fetcher->is_logging) {
        connection_log_begin(&fetcher->log);
        fetcher->is_logging = true;
    }
    fetcher->server = fd;
    return descriptor_take(&fd);
}

static int on_socket_options(void *context, curl_socket_t fd, curlsocktype purpose) {
    return CURL_SOCKOPT_ALREADY_CONNECTED;
}

static void set_connection_options(Transfer *transfer, struct curl_slist *no_look_up) {
    SET_OPTION(transfer, CURLOPT_NOSIGNAL, 1L);
    SET_OPTION(transfer, CURLOPT_PROXY, "");
    SET_OPTION(transfer, CURLOPT_CONNECT_TO, no_look_up);
    SET_OPTION(transfer, CURLOPT_OPENSOCKETFUNCTION, on_open_socket);
    SET_OPTION(transfer, CURLOPT_OPENSOCKETDATA, transfer);
    SET_OPTION(transfer, CURLOPT_SOCKOPTFUNCTION, on_socket_options);
    SET_OPTION(transfer, CURLOPT_CONNECTTIMEOUT, (long)HANDSHAKE_TIMEOUT_SECONDS);
    SET_OPTION(transfer, CURLOPT_TIMEOUT_MS,
               (long)(transfer->timeout_ms ? transfer->timeout_ms : deadline_length_ms()));
    SET_OPTION(transfer, CURLOPT_MAXAGE_CONN, (long)MAX_IDLE_SECONDS);
    SET_OPTION(transfer, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET_OPTION(transfer, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    SET_OPTION(transfer, CURLOPT_XFERINFOFUNCTION, on_progress);
    SET_OPTION(transfer, CURLOPT_XFERINFODATA, transfer);
    SET_OPTION(transfer, CURLOPT_NOPROGRESS, 0L);
}

void transfer_release_lines(struct curl_slist **lines) {
    curl_slist_free_all(*lines);
}

CURLcode transfer_perform(Transfer *transfer) {
    // Maps every name to an address, so that libcurl looks nothing up. Nothing connects there: see on_open_socket.
    AUTO(transfer_release_lines) struct curl_slist *no_look_up = curl_slist_append(NULL, "::127.0.0.1:");
    set_connection_options(transfer, no_look_up);
    AUTO_FREE char *url = fetch_url(transfer->fetch);
    SET_OPTION(transfer, CURLOPT_URL, url);
    // The path that was judged is the one that is sent.
    SET_OPTION(transfer, CURLOPT_PATH_AS_IS, 1L);
    if (transfer->proxy)
        SET_OPTION(transfer, CURLOPT_REQUEST_TARGET, url);
    Fetcher *fetcher = transfer->fetcher;
    bool is_trust_set =
        server_trust_set(transfer->curl, fetcher->trusts_only_system, &fetcher->was_asked_for_certificate);
    if (!no_look_up || !is_trust_set || transfer->lacks_option)
        return CURLE_FAILED_INIT;
    return curl_easy_perform(transfer->curl);
}
