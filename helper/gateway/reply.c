#include "helper/gateway/reply.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "helper/gateway/settings.h"
#include "lib/base/descriptor.h"
#include "lib/base/text.h"

enum { BYTES_PER_TOKEN = 4 };

void broker_reply_start(BrokerReply *reply) {
    scrubber_start(&reply->scrubber, reply->brokered->value, reply->brokered->placeholder);
}

static void send_to_peer(BrokerReply *reply, const Buffer *bytes) {
    reply->abandoned = reply->abandoned || !descriptor_write_all(reply->peer->fd, bytes->data, bytes->length);
}

static void send_head(BrokerReply *reply) {
    uint64_t status = reply->visit->status;
    bool has_body = strcmp(reply->request->method, "HEAD") != 0 && status != 204 && status != 304;
    reply->chunked = has_body && !reply->request->old;
    text_append(
        &reply->head, "%s%s\r\n", reply->chunked ? "Transfer-Encoding: chunked\r\n" : "",
        reply->request->old || http_header_lists(reply->request, "connection", "close") ? "Connection: close\r\n" : "");
    send_to_peer(reply, &reply->head);
    reply->begun = true;
}

// A redirect within the secret's url leads back through the broker, where the rules judge it anew. Any other leads out
// through the proxy, with no key.
static char *rewrite_location(const BrokerReply *reply, const char *location) {
    const BaseUrl *url = &reply->brokered->url;
    AUTO_FREE char *authority = endpoint_format(&reply->visit->endpoint, url->tls ? 443 : 80);
    AUTO_FREE char *origin = string_format("%s://%s", url->tls ? "https" : "http", authority);
    const char *path = text_starts_with(location, origin) ? location + strlen(origin) : location;
    if (path[0] != '/' || path[1] == '/')
        return string_copy(location);
    if (!text_starts_with(path, url->path) || !strchr("/?", path[strlen(url->path)]))
        return string_format("%s%s", origin, path);
    return string_format("http://127.0.0.1:%u/%s%s", gateway_settings.port, reply->brokered->secret->name,
                         path + strlen(url->path));
}

static void add_header(BrokerReply *reply, char *line) {
    static const char *const framing[] = {"connection", "keep-alive", "transfer-encoding", "content-encoding",
                                          "trailer",    "upgrade",    "alt-svc",           "proxy-authenticate",
                                          NULL};
    char *colon = strchr(line, ':');
    if (!colon || line[0] == ' ' || line[0] == '\t')
        return;
    *colon = '\0';
    const char *value = colon + 1 + strspn(colon + 1, " \t");
    // Scrubbing changes a body's length.
    if (http_name_in(line, framing) ||
        (strcasecmp(line, "content-length") == 0 && strcmp(reply->request->method, "HEAD") != 0))
        return;
    reply->is_stream |= strcasecmp(line, "content-type") == 0 && text_starts_with(value, "text/event-stream");
    AUTO_FREE char *location = strcasecmp(line, "location") == 0 ? rewrite_location(reply, value) : NULL;
    text_append(&reply->head, "%s: %s\r\n", line, location ? location : value);
}

bool broker_reply_take_header(BrokerReply *reply, const char *line, size_t size) {
    reply->visit->received += size;
    if (reply->begun) // a trailer
        return true;
    AUTO_BUFFER Buffer clean = {0};
    scrubber_feed(&reply->scrubber, line, size, true, &clean);
    clean.data[strcspn(clean.data, "\r\n")] = '\0';
    if (text_starts_with(clean.data, "HTTP/")) {
        char *reason = NULL;
        reply->visit->status = strtoul(clean.data + strcspn(clean.data, " "), &reason, 10);
        buffer_free(&reply->head);
        text_append(&reply->head, "HTTP/1.1 %03u %s\r\n", (unsigned)reply->visit->status, reason + strspn(reason, " "));
    } else if (clean.data[0]) {
        add_header(reply, clean.data);
    } else if (reply->visit->status >= 200) {
        send_head(reply);
    }
    return reply->head.length <= HTTP_MAX_HEAD_BYTES;
}

static void send_body(BrokerReply *reply, const char *bytes, size_t size, bool last) {
    AUTO_BUFFER Buffer clean = {0}, framed = {0};
    scrubber_feed(&reply->scrubber, bytes, size, last, &clean);
    if (clean.length)
        http_append_chunk(&framed, clean.data, clean.length);
    if (last)
        http_append_chunk(&framed, "", 0);
    send_to_peer(reply, reply->chunked ? &framed : &clean);
}

static void count_tokens(BrokerReply *reply, uint64_t total) {
    reply->brokered->tokens += total - reply->visit->tokens;
    reply->visit->tokens = total;
}

bool broker_reply_take_body(BrokerReply *reply, const char *bytes, size_t size) {
    reply->visit->received += size;
    token_usage_feed(&reply->usage, bytes, size);
    count_tokens(reply, token_usage_total(&reply->usage));
    send_body(reply, bytes, size, false);
    // The count comes last, so hanging up just before it must not save anything.
    return !reply->abandoned || reply->brokered->secret->budget_tokens.present;
}

void broker_reply_finish(BrokerReply *reply, bool whole) {
    // Chat Completions reports nothing in a stream unless the request asks it to.
    if (reply->is_stream && reply->visit->tokens == 0 && reply->brokered->secret->budget_tokens.present)
        count_tokens(reply, (reply->visit->sent + reply->visit->received) / BYTES_PER_TOKEN);
    if (whole)
        send_body(reply, "", 0, true);
    scrubber_free(&reply->scrubber);
    token_usage_free(&reply->usage);
    buffer_free(&reply->head);
}
