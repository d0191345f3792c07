// A WebSocket to a host whose requests are judged. Its handshake is a request like any other. libcurl only connects
// and verifies, since it would not hand the connection over after a request of its own.
#include <errno.h>
#include <poll.h>
#include <string.h>

#include "helper/gateway/deadline.h"
#include "helper/gateway/request_headers.h"
#include "helper/gateway/transfer.h"
#include "helper/gateway/websocket_frames.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/text.h"

enum { READ_BYTES = 16 << 10, HANDSHAKE_TIMEOUT_MS = 60000, DEADLINE_CHECK_MS = 100 };

// Appends what has come from the server. CURLE_AGAIN if nothing has, and CURLE_GOT_NOTHING if nothing more will.
static CURLcode receive(Transfer *transfer, Buffer *received) {
    size_t count = 0;
    CURLcode result = curl_easy_recv(transfer->curl, buffer_reserve(received, READ_BYTES), READ_BYTES, &count);
    buffer_commit(received, count);
    return result == CURLE_OK && count == 0 ? CURLE_GOT_NOTHING : result;
}

// Sends the server what it will take now, and removes that from `unsent`. CURLE_AGAIN if that is nothing.
static CURLcode send_some(Transfer *transfer, Buffer *unsent) {
    size_t count = 0;
    CURLcode result = curl_easy_send(transfer->curl, unsent->data, unsent->length, &count);
    buffer_consume(unsent, count);
    transfer->log->sent += count;
    return result;
}

static CURLcode await_server(const Transfer *transfer, short events, int64_t deadline) {
    return descriptor_wait(transfer->fetcher->server, events, deadline) ? CURLE_OK : CURLE_OPERATION_TIMEDOUT;
}

static CURLcode await_more(Transfer *transfer, Buffer *received, int64_t deadline) {
    for (;;) {
        CURLcode result = receive(transfer, received);
        if (result != CURLE_AGAIN)
            return result;
        result = await_server(transfer, POLLIN, deadline);
        if (result != CURLE_OK)
            return result;
    }
}

static void write_handshake(const Fetch *fetch, Buffer *text) {
    AUTO_FREE char *host = endpoint_format(&fetch->endpoint, fetch->tls ? HTTPS_PORT : HTTP_PORT);
    text_append(text, "GET %s%s HTTP/1.1\r\nHost: %s\r\n", fetch_path_to_send(fetch), fetch->query, host);
    buffer_append_text(text, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    AUTO_LIST StringList names = {0}, values = {0};
    request_headers_list(fetch, &names, &values);
    for (size_t i = 0; i < names.count; i++)
        text_append(text, "%s: %s\r\n", names.items[i], values.items[i]);
    buffer_append_text(text, "\r\n");
}

static CURLcode send_handshake(Transfer *transfer, int64_t deadline) {
    AUTO_BUFFER Buffer text = {0};
    write_handshake(transfer->fetch, &text);
    while (text.length > 0) {
        CURLcode result = send_some(transfer, &text);
        if (result == CURLE_AGAIN)
            result = await_server(transfer, POLLOUT, deadline);
        if (result != CURLE_OK)
            return result;
    }
    return CURLE_OK;
}

// Leaves in `received` what came after the head.
static CURLcode pass_head(Transfer *transfer, Buffer *received, int64_t deadline) {
    size_t total = 0;
    while (!transfer->reply.has_begun) {
        const char *line_end = memchr(buffer_text(received), '\n', received->length);
        size_t length = line_end ? (size_t)(line_end - received->data) + 1 : received->length;
        if (total + length > HTTP_MAX_HEAD_BYTES)
            return CURLE_WEIRD_SERVER_REPLY;
        if (!line_end) {
            CURLcode result = await_more(transfer, received, deadline);
            if (result != CURLE_OK)
                return result;
            continue;
        }
        if (!broker_reply_take_header(&transfer->reply, received->data, length))
            return CURLE_WEIRD_SERVER_REPLY;
        buffer_consume(received, length);
        total += length;
    }
    return CURLE_OK;
}

// The status is what a client acts on. The body is passed on only if its length is given.
static CURLcode pass_refusal(Transfer *transfer, Buffer *received, int64_t deadline) {
    BrokerReply *reply = &transfer->reply;
    uint64_t left = reply->has_length && !reply->is_chunked_by_server ? reply->length : 0;
    while (left > 0) {
        CURLcode result = received->length > 0 ? CURLE_OK : await_more(transfer, received, deadline);
        if (result != CURLE_OK)
            return result;
        size_t count = received->length < left ? received->length : (size_t)left;
        if (!broker_reply_take_body(reply, received->data, count, false))
            return CURLE_WRITE_ERROR;
        buffer_consume(received, count);
        left -= count;
    }
    return CURLE_OK;
}

static void count_tokens(const char *bytes, size_t size, bool ends_message, void *reply) {
    broker_reply_count_tokens(reply, bytes, size, ends_message);
}

// Each message that the client sends may be a further request to a model.
static bool check_budgets(const Fetch *fetch) {
    for (size_t i = 0; i < fetch->secret_count; i++) {
        Error error = {0};
        if (!brokered_secret_check_tokens(fetch->secrets[i].brokered, &error)) {
            fetch_report_denial(fetch, error.message);
            return false;
        }
    }
    return true;
}

// This and the next never wait. They return CURLE_AGAIN if nothing has moved, and CURLE_GOT_NOTHING once their side has
// ended. Neither reads more while what it read before has yet to be taken.
static CURLcode move_to_server(Transfer *transfer) {
    Client *client = transfer->fetch->body.client;
    if (client->pending.length == 0 && !client_read_more(client, 0))
        return errno == ETIMEDOUT ? CURLE_AGAIN : CURLE_GOT_NOTHING;
    if (!check_budgets(transfer->fetch))
        return CURLE_ABORTED_BY_CALLBACK;
    transfer->last_moved_at = clock_now_ms();
    return send_some(transfer, &client->pending);
}

static CURLcode move_to_client(Transfer *transfer, FrameStream *frames, Buffer *received) {
    Client *client = transfer->fetch->body.client;
    if (!client_flush_some(client))
        return CURLE_WRITE_ERROR;
    if (client->outgoing.length > 0)
        return CURLE_AGAIN;
    CURLcode result = received->length > 0 ? CURLE_OK : receive(transfer, received);
    if (result != CURLE_OK)
        return result;
    transfer->log->received += received->length;
    AUTO_BUFFER Buffer clean = {0};
    if (!frame_stream_feed(frames, received->data, received->length, &clean))
        return CURLE_WEIRD_SERVER_REPLY;
    buffer_consume(received, received->length);
    return client_queue(client, clean.data, clean.length) ? CURLE_OK : CURLE_WRITE_ERROR;
}

static void await_either_side(const Transfer *transfer) {
    const Client *client = transfer->fetch->body.client;
    bool has_for_server = client->pending.length > 0;
    bool has_for_client = client->outgoing.length > 0;
    struct pollfd sides[] = {
        {.fd = client->fd, .events = (short)((has_for_server ? 0 : POLLIN) | (has_for_client ? POLLOUT : 0))},
        {.fd = transfer->fetcher->server,
         .events = (short)((has_for_client ? 0 : POLLIN) | (has_for_server ? POLLOUT : 0))},
    };
    // poll reports a hang-up whatever was asked for, which would make this spin until the other side is ready.
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        if (sides[i].events == 0)
            sides[i].fd = -1;
    poll(sides, COUNT_OF(sides), deadline_length_ms() > 0 ? DEADLINE_CHECK_MS : -1);
}

// As on a tunnel, workflow.http counts from when the client last sent something.
static bool is_past_deadline(const Transfer *transfer) {
    return deadline_length_ms() > 0 && clock_now_ms() > transfer->last_moved_at + deadline_length_ms();
}

static CURLcode relay(Transfer *transfer, FrameStream *frames, Buffer *received) {
    while (!is_past_deadline(transfer)) {
        CURLcode upward = move_to_server(transfer);
        if (upward != CURLE_OK && upward != CURLE_AGAIN)
            return upward;
        CURLcode downward = move_to_client(transfer, frames, received);
        if (downward != CURLE_OK && downward != CURLE_AGAIN)
            return downward;
        if (upward == CURLE_AGAIN && downward == CURLE_AGAIN)
            await_either_side(transfer);
    }
    return CURLE_OPERATION_TIMEDOUT;
}

static CURLcode carry_messages(Transfer *transfer, Buffer *received) {
    AUTO(scrubber_free) Scrubber scrubber = {0};
    broker_reply_list_secrets(transfer->fetch, &scrubber, true);
    FrameStream frames = {.scrubber = &scrubber, .read_message = count_tokens, .context = &transfer->reply};
    transfer->last_moved_at = clock_now_ms();
    CURLcode result = relay(transfer, &frames, received);
    return result == CURLE_GOT_NOTHING ? CURLE_OK : result;
}

CURLcode websocket_run(Transfer *transfer) {
    SET_OPTION(transfer, CURLOPT_CONNECT_ONLY, 1L);
    CURLcode result = transfer_perform(transfer);
    if (result != CURLE_OK)
        return result;
    int64_t deadline = clock_now_ms() + HANDSHAKE_TIMEOUT_MS;
    result = send_handshake(transfer, deadline);
    if (result != CURLE_OK)
        return result;
    AUTO_BUFFER Buffer received = {0};
    result = pass_head(transfer, &received, deadline);
    if (result != CURLE_OK)
        return result;
    if (transfer->reply.status != 101)
        return pass_refusal(transfer, &received, deadline);
    return carry_messages(transfer, &received);
}
