#include "helper/gateway/client.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

enum { READ_BYTES = 16 << 10, LINGER_MS = 1000, LONGEST_STATUS_TEXT = 400 };

bool peer_fill(Peer *peer, int64_t deadline) {
    if (deadline != NO_DEADLINE && !descriptor_wait(peer->fd, POLLIN, deadline))
        return false;
    errno = 0;
    ssize_t count = read(peer->fd, buffer_reserve(&peer->pending, READ_BYTES), READ_BYTES);
    buffer_commit(&peer->pending, count > 0 ? (size_t)count : 0);
    return count > 0;
}

bool peer_read_head(Peer *peer, HttpHead *head, Error *error) {
    int64_t deadline = clock_now_ms() + PEER_HEAD_MS;
    ParseResult result = PARSE_MORE;
    while ((result = http_parse_head(buffer_text(&peer->pending), peer->pending.length, head, error)) == PARSE_MORE)
        if (!peer_fill(peer, deadline))
            return http_error(error, errno == ETIMEDOUT ? 408 : 400, "the request's head did not end within 10s");
    buffer_consume(&peer->pending, head->size);
    return result == PARSE_DONE;
}

bool peer_send_text(Peer *peer, const char *text) {
    return descriptor_write_all(peer->fd, text, strlen(text));
}

void peer_conclude(Peer *peer, const char *status, const char *headers, const char *body) {
    AUTO_FREE char *reply = string_format("HTTP/1.1 %s\r\n%sContent-Length: %zu\r\nConnection: close\r\n\r\n%s", status,
                                          headers, strlen(body), body);
    peer_send_text(peer, reply);
    // Closing with input unread would reset the connection, and the client might never see the reply.
    shutdown(peer->fd, SHUT_WR);
    for (int64_t deadline = clock_now_ms() + LINGER_MS; clock_now_ms() < deadline && peer_fill(peer, deadline);)
        buffer_consume(&peer->pending, peer->pending.length);
}

void peer_refuse(Peer *peer, const Error *error, bool as_json) {
    AUTO_FREE char *message = string_format("sandvault: %s\n", error->message);
    // Of a refused CONNECT, clients show the status line at most.
    AUTO_FREE char *status = string_format("%d sandvault: %.*s", error->code, LONGEST_STATUS_TEXT, error->message);
    for (char *at = status; *at; at++)
        *at = *at < ' ' || *at > '~' ? ' ' : *at;
    AUTO_FREE char *headers =
        string_format("Content-Type: %s\r\n%s", as_json ? "application/json" : "text/plain; charset=utf-8",
                      error->code == 407   ? "Proxy-Authenticate: Basic realm=\"sandvault\"\r\n"
                      : error->code == 401 ? "WWW-Authenticate: Basic realm=\"sandvault\"\r\n"
                                           : "");
    AUTO_JSON *document = json_pack("{ss s{ss si so}}", "type", "error", "error", "type",
                                    error->code == 403 ? "permission_error" : "api_error", "code", error->code,
                                    "message", json_from_bytes(message, strlen(message) - 1));
    AUTO_FREE char *json = json_dumps(document, JSON_COMPACT);
    peer_conclude(peer, status, headers, as_json && json ? json : message);
}

RequestBody request_body_start(Peer *peer, const HttpHead *head) {
    return (RequestBody){peer, .chunked = head->chunked, .left = head->length};
}

static bool fill_body(Peer *peer) {
    return peer_fill(peer, clock_now_ms() + PEER_IDLE_MS);
}

// Drops lines up to and including an empty one, if they hold no more than `limit` bytes before it.
static bool skip_to_empty_line(Peer *peer, size_t limit) {
    for (;;) {
        const char *start = buffer_text(&peer->pending), *end = strstr(start, "\r\n");
        size_t length = end ? (size_t)(end - start) : peer->pending.length;
        if (length > limit + !end || (!end && !fill_body(peer)))
            return false;
        if (!end)
            continue;
        buffer_consume(&peer->pending, length + 2);
        if (length == 0)
            return true;
        limit -= length;
    }
}

static bool start_chunk(RequestBody *body) {
    Peer *peer = body->peer;
    if (body->in_chunk && !skip_to_empty_line(peer, 0))
        return false;
    size_t used = 0;
    ParseResult result = PARSE_MORE;
    while ((result = http_parse_chunk_line(buffer_text(&peer->pending), peer->pending.length, &body->left, &used)) ==
           PARSE_MORE)
        if (!fill_body(peer))
            return false;
    if (result == PARSE_BAD)
        return false;
    buffer_consume(&peer->pending, used);
    body->in_chunk = body->chunked = body->left > 0;
    // Trailers are dropped: they are headers that nothing has judged.
    return body->left > 0 || skip_to_empty_line(peer, HTTP_MAX_HEAD_BYTES);
}

ssize_t request_body_read(RequestBody *body, char *bytes, size_t capacity) {
    Buffer *pending = &body->peer->pending;
    if (body->chunked && body->left == 0 && !start_chunk(body))
        return -1;
    if (body->left == 0)
        return 0;
    if (pending->length == 0 && !fill_body(body->peer))
        return -1;
    size_t count = pending->length < capacity ? pending->length : capacity;
    count = count < body->left ? count : (size_t)body->left;
    memcpy(bytes, pending->data, count);
    buffer_consume(pending, count);
    body->left -= count;
    return (ssize_t)count;
}
