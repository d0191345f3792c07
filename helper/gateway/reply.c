#include "helper/gateway/reply.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "helper/gateway/settings.h"
#include "lib/base/descriptor.h"
#include "lib/base/text.h"

enum { ESTIMATED_BYTES_PER_TOKEN = 4 };

void broker_reply_start(BrokerReply *reply) {
    scrubber_start(&reply->scrubber, reply->brokered->value, reply->brokered->placeholder);
}

static void send_to_client(BrokerReply *reply, const Buffer *bytes) {
    if (reply->client_has_gone)
        return;
    if (!descriptor_write_all(reply->client->fd, bytes->data, bytes->length))
        reply->client_has_gone = true;
}

static bool answers_head_request(const BrokerReply *reply) {
    return strcmp(reply->request->method, "HEAD") == 0;
}

static void send_head(BrokerReply *reply) {
    uint64_t status = reply->log->status;
    bool has_body = !answers_head_request(reply) && status != 204 && status != 304;
    // HTTP/1.0 has no chunks. There the end of the connection ends the body.
    reply->chunked = has_body && !reply->request->is_http_1_0;
    if (reply->chunked)
        buffer_append_text(&reply->head, "Transfer-Encoding: chunked\r\n");
    if (http_is_last_request(reply->request))
        buffer_append_text(&reply->head, "Connection: close\r\n");
    buffer_append_text(&reply->head, "\r\n");
    send_to_client(reply, &reply->head);
    reply->has_begun = true;
}

// A redirect within the secret's url leads back through the broker, where the rules judge it anew. Any other leads out
// through the proxy, with no key.
static char *rewrite_location(const BrokerReply *reply, const char *location) {
    const BaseUrl *url = &reply->brokered->url;
    AUTO_FREE char *origin = endpoint_format_origin(&reply->log->endpoint, url->tls);
    const char *path = text_starts_with(location, origin) ? location + strlen(origin) : location;
    bool is_absolute_path = path[0] == '/' && path[1] != '/';
    if (!is_absolute_path)
        return string_copy(location);
    size_t base_length = strlen(url->path);
    // strchr also finds the NUL, so the url's own path is within it.
    bool is_within_url = text_starts_with(path, url->path) && strchr("/?", path[base_length]);
    if (!is_within_url)
        return string_format("%s%s", origin, path);
    return string_format("http://127.0.0.1:%u/%s%s", gateway_settings.port, reply->brokered->secret->name,
                         path + base_length);
}

static void add_header(BrokerReply *reply, char *line) {
    // These are about the gateway's own connection to the server, or about a framing that it has undone.
    static const char *const dropped[] = {"connection", "keep-alive", "transfer-encoding", "content-encoding",
                                          "trailer",    "upgrade",    "alt-svc",           "proxy-authenticate",
                                          NULL};
    char *colon = strchr(line, ':');
    bool is_continuation = line[0] == ' ' || line[0] == '\t';
    if (!colon || is_continuation)
        return;
    *colon = '\0';
    const char *name = line;
    const char *value = colon + 1 + strspn(colon + 1, " \t");
    if (http_name_in(name, dropped))
        return;
    // Scrubbing changes a body's length.
    if (strcasecmp(name, "content-length") == 0 && !answers_head_request(reply))
        return;
    if (strcasecmp(name, "content-type") == 0 && text_starts_with(value, "text/event-stream"))
        reply->is_event_stream = true;
    AUTO_FREE char *location = strcasecmp(name, "location") == 0 ? rewrite_location(reply, value) : NULL;
    text_append(&reply->head, "%s: %s\r\n", name, location ? location : value);
}

// This drops the head of an interim reply, such as 100 Continue, that came before.
static void start_head(BrokerReply *reply, const char *status_line) {
    char *reason = NULL;
    reply->log->status = strtoul(status_line + strcspn(status_line, " "), &reason, 10);
    buffer_free(&reply->head);
    text_append(&reply->head, "HTTP/1.1 %03u %s\r\n", (unsigned)reply->log->status, reason + strspn(reason, " "));
}

bool broker_reply_take_header(BrokerReply *reply, const char *line, size_t size) {
    reply->log->received += size;
    // A line that comes after the head is a trailer, which is dropped.
    if (reply->has_begun)
        return true;
    AUTO_BUFFER Buffer clean = {0};
    scrubber_feed(&reply->scrubber, line, size, true, &clean);
    clean.data[strcspn(clean.data, "\r\n")] = '\0';
    if (text_starts_with(clean.data, "HTTP/"))
        start_head(reply, clean.data);
    else if (clean.data[0])
        add_header(reply, clean.data);
    else if (reply->log->status >= 200)
        send_head(reply);
    return reply->head.length <= HTTP_MAX_HEAD_BYTES;
}

static void send_body(BrokerReply *reply, const char *bytes, size_t size, bool is_last) {
    AUTO_BUFFER Buffer clean = {0};
    scrubber_feed(&reply->scrubber, bytes, size, is_last, &clean);
    if (!reply->chunked) {
        send_to_client(reply, &clean);
        return;
    }
    AUTO_BUFFER Buffer chunks = {0};
    if (clean.length > 0)
        http_append_chunk(&chunks, clean.data, clean.length);
    if (is_last)
        http_append_chunk(&chunks, "", 0);
    send_to_client(reply, &chunks);
}

// `total` is this reply's so far. The secret is charged with what has been added since the last call.
static void count_tokens(BrokerReply *reply, uint64_t total) {
    reply->brokered->tokens += total - reply->log->tokens;
    reply->log->tokens = total;
}

static bool has_token_budget(const BrokerReply *reply) {
    return reply->brokered->secret->budget_tokens.present;
}

bool broker_reply_take_body(BrokerReply *reply, const char *bytes, size_t size) {
    reply->log->received += size;
    token_usage_feed(&reply->usage, bytes, size);
    count_tokens(reply, token_usage_total(&reply->usage));
    send_body(reply, bytes, size, false);
    // The count of tokens ends a reply. Under a budget the reply is read to there, or hanging up early would be free.
    return !reply->client_has_gone || has_token_budget(reply);
}

void broker_reply_finish(BrokerReply *reply, bool is_whole) {
    // Chat Completions reports no count in a stream unless the request asks it to, so one is estimated.
    if (reply->is_event_stream && reply->log->tokens == 0 && has_token_budget(reply))
        count_tokens(reply, (reply->log->sent + reply->log->received) / ESTIMATED_BYTES_PER_TOKEN);
    if (is_whole)
        send_body(reply, "", 0, true);
    scrubber_free(&reply->scrubber);
    token_usage_free(&reply->usage);
    buffer_free(&reply->head);
}
