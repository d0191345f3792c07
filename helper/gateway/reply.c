#include "helper/gateway/reply.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "helper/gateway/aws.h"
#include "helper/gateway/secret_value.h"
#include "helper/gateway/settings.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

enum { ESTIMATED_BYTES_PER_TOKEN = 4, MAX_UNSENT_BYTES = 64 << 10, MAX_HELD_BYTES = 8 << 20 };

// A server may give back in any reply what an earlier request gave it, so all of the host's secrets count.
void broker_reply_list_secrets(const Fetch *fetch, Scrubber *scrubber, bool keeps_length) {
    for (size_t i = 0; i < brokered_secret_count; i++) {
        BrokeredSecret *brokered = &brokered_secrets[i];
        if (!secret_is_for_host(brokered->secret, fetch->endpoint.host, fetch->endpoint.port))
            continue;
        AUTO_LIST StringList values = {0};
        secret_value_list_recent(brokered, &values);
        for (size_t j = 0; j < values.count; j++) {
            scrubber_add(scrubber, values.items[j], keeps_length ? "" : brokered->placeholder);
            aws_scrub_value(scrubber, values.items[j]);
        }
    }
}

void broker_reply_start(BrokerReply *reply) {
    // AWS's clients check a body's length and checksum, and take an object in the encoding that it was stored in.
    bool is_for_aws = reply->fetch->aws.is_admitted;
    if (!reply->fetch->is_read_only)
        broker_reply_list_secrets(reply->fetch, &reply->scrubber, is_for_aws);
    bool has_no_secret = reply->scrubber.spellings.count == 0 && reply->fetch->secret_count == 0;
    reply->is_verbatim = (is_for_aws || has_no_secret) && !reply->fetch->editor;
}

static void queue_for_client(BrokerReply *reply, const char *bytes, size_t size) {
    if (!reply->client_has_gone && !client_queue(reply->fetch->body.client, bytes, size))
        reply->client_has_gone = true;
}

static void send_to_client(BrokerReply *reply, const Buffer *bytes) {
    queue_for_client(reply, bytes->data, bytes->length);
    if (!reply->client_has_gone && !client_flush(reply->fetch->body.client))
        reply->client_has_gone = true;
}

static void frame_body(BrokerReply *reply) {
    const HttpHead *request = reply->fetch->head;
    bool has_body = strcmp(request->method, "HEAD") != 0 && reply->status != 204 && reply->status != 304;
    // Scrubbing changes a body's length.
    bool keeps_length = reply->has_length && !reply->is_chunked_by_server && (reply->is_verbatim || !has_body);
    if (keeps_length)
        text_append(&reply->head, "Content-Length: %" PRIu64 "\r\n", reply->length);
    // HTTP/1.0 has no chunks. There the end of the connection ends the body.
    reply->chunked = has_body && !keeps_length && !request->is_http_1_0;
    if (reply->chunked)
        buffer_append_text(&reply->head, "Transfer-Encoding: chunked\r\n");
    if (http_is_last_request(request) || fetch_is_websocket(reply->fetch))
        buffer_append_text(&reply->head, "Connection: close\r\n");
}

static void send_head(BrokerReply *reply) {
    if (reply->status == 101)
        buffer_append_text(&reply->head, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    else
        frame_body(reply);
    buffer_append_text(&reply->head, "\r\n");
    send_to_client(reply, &reply->head);
    reply->has_begun = true;
}

// At the broker, a redirect within the secret's url leads back through the broker, where the rules judge it anew. Any
// other leads out through the proxy.
static char *rewrite_location(const BrokerReply *reply, const char *location) {
    const BrokeredSecret *brokered = reply->fetch->secrets[0].brokered;
    const BaseUrl *url = &brokered->url;
    AUTO_FREE char *origin = endpoint_format_origin(&reply->fetch->endpoint, url->tls);
    const char *path = text_starts_with(location, origin) ? location + strlen(origin) : location;
    bool is_absolute_path = path[0] == '/' && path[1] != '/';
    if (!is_absolute_path)
        return string_copy(location);
    size_t base_length = strlen(url->path);
    // strchr also finds the NUL, so the url's own path is within it.
    bool is_within_url = text_starts_with(path, url->path) && strchr("/?", path[base_length]);
    if (!is_within_url)
        return string_format("%s%s", origin, path);
    return string_format("http://127.0.0.1:%u/%s%s", gateway_settings.port, brokered->secret->name, path + base_length);
}

static void note_header(BrokerReply *reply, const char *name, const char *value) {
    if (strcasecmp(name, "content-length") == 0)
        reply->has_length = units_parse_count(value, 0, INT64_MAX, &reply->length, &(Error){0});
    else if (strcasecmp(name, "transfer-encoding") == 0)
        reply->is_chunked_by_server = true;
    else if (strcasecmp(name, "upgrade") == 0)
        reply->is_upgrade = strcasecmp(value, "websocket") == 0;
    else if (strcasecmp(name, "content-type") == 0)
        reply->is_event_stream = text_starts_with(value, "text/event-stream");
}

static bool is_dropped(const BrokerReply *reply, const char *name) {
    // These are about the gateway's own connection to the server, or about a framing that it has undone.
    static const char *const dropped[] = {"connection", "keep-alive", "transfer-encoding", "content-length",
                                          "trailer",    "upgrade",    "alt-svc",           "proxy-authenticate",
                                          NULL};
    // libcurl has inflated a body that is to be scrubbed.
    if (strcasecmp(name, "content-encoding") == 0)
        return !reply->is_verbatim;
    // A cookie is a credential, which may be worth as much as the key that it was given for.
    if (strcasecmp(name, "set-cookie") == 0)
        return reply->fetch->is_guarded;
    return http_name_in(name, dropped);
}

static void add_header(BrokerReply *reply, char *line) {
    char *colon = strchr(line, ':');
    bool is_continuation = line[0] == ' ' || line[0] == '\t';
    if (!colon || is_continuation)
        return;
    *colon = '\0';
    const char *name = line;
    const char *value = colon + 1 + strspn(colon + 1, " \t");
    note_header(reply, name, value);
    if (is_dropped(reply, name))
        return;
    const ReplyEditor *editor = reply->fetch->editor;
    if (editor && editor->edit_header) {
        AUTO_FREE char *edited = editor->edit_header(reply->fetch, name, value);
        if (edited)
            text_append(&reply->head, "%s: %s\r\n", name, edited);
        return;
    }
    bool is_rewritten = reply->fetch->is_at_broker && strcasecmp(name, "location") == 0;
    AUTO_FREE char *location = is_rewritten ? rewrite_location(reply, value) : NULL;
    text_append(&reply->head, "%s: %s\r\n", name, location ? location : value);
}

// This drops the head of an interim reply, such as 100 Continue, that came before.
static void start_head(BrokerReply *reply, const char *status_line) {
    char *reason = NULL;
    reply->status = (unsigned)strtoul(status_line + strcspn(status_line, " "), &reason, 10);
    reply->has_length = false;
    if (reply->fetch->secret_count > 0)
        reply->log->status = reply->status;
    buffer_free(&reply->head);
    text_append(&reply->head, "HTTP/1.1 %03u %s\r\n", reply->status, reason + strspn(reason, " "));
}

// Whether any of the request's secrets has a new value, which the request then holds.
static bool renew_secrets(Fetch *fetch) {
    bool has_changed = false;
    for (SecretUse *use = fetch->secrets; use < fetch->secrets + fetch->secret_count; use++) {
        if (!use->value || !secret_value_renew(use->brokered, use->value))
            continue;
        char *renewed = secret_value_get(use->brokered, &(Error){0});
        if (!renewed)
            continue;
        free(use->value);
        use->value = renewed;
        has_changed = true;
    }
    return has_changed;
}

// False if the transfer should stop.
static bool end_head(BrokerReply *reply) {
    // A switch to any protocol but the one that was judged is refused.
    if (reply->status == 101 && !(reply->is_upgrade && fetch_is_websocket(reply->fetch)))
        return false;
    if (reply->status < 200 && reply->status != 101)
        return true;
    // A request that cannot be repeated still has the secret renewed, for the client's own next try.
    if (reply->status == 401 && renew_secrets(reply->fetch) && reply->may_repeat) {
        reply->is_repeated = true;
        return false;
    }
    send_head(reply);
    return true;
}

bool broker_reply_take_header(BrokerReply *reply, const char *line, size_t size) {
    reply->log->received += size;
    // A line that comes after the head is a trailer, which is dropped.
    if (reply->has_begun)
        return true;
    AUTO_BUFFER Buffer clean = {0};
    scrubber_feed(&reply->scrubber, line, size, true, &clean);
    clean.data[strcspn(clean.data, "\r\n")] = '\0';
    if (!clean.data[0])
        return end_head(reply);
    if (text_starts_with(clean.data, "HTTP/"))
        start_head(reply, clean.data);
    else
        add_header(reply, clean.data);
    return reply->head.length <= HTTP_MAX_HEAD_BYTES;
}

static void send_body(BrokerReply *reply, bool is_last) {
    Buffer *unsent = &reply->unsent;
    if (reply->chunked && unsent->length > 0) {
        AUTO_FREE char *size_line = string_format("%zx\r\n", unsent->length);
        queue_for_client(reply, size_line, strlen(size_line));
        buffer_append_text(unsent, "\r\n");
    }
    if (reply->chunked && is_last)
        http_append_chunk(unsent, "", 0);
    send_to_client(reply, unsent);
    // It holds only what has been scrubbed, so it is emptied without being wiped.
    unsent->length = 0;
}

void broker_reply_flush(BrokerReply *reply) {
    if (reply->unsent.length > 0)
        send_body(reply, false);
}

static void charge_tokens(BrokerReply *reply, uint64_t count) {
    for (size_t i = 0; i < reply->fetch->secret_count; i++)
        reply->fetch->secrets[i].brokered->tokens += count;
    reply->log->tokens += count;
}

void broker_reply_count_tokens(BrokerReply *reply, const char *bytes, size_t size, bool ends_message) {
    if (reply->fetch->secret_count == 0)
        return;
    token_usage_feed(&reply->usage, bytes, size);
    // A stream repeats its running total, so only what has been added is charged.
    uint64_t total = token_usage_total(&reply->usage);
    charge_tokens(reply, total - reply->tokens);
    reply->tokens = total;
    if (!ends_message)
        return;
    token_usage_free(&reply->usage);
    reply->usage = (TokenUsage){0};
    reply->tokens = 0;
}

static bool has_token_budget(const BrokerReply *reply) {
    for (size_t i = 0; i < reply->fetch->secret_count; i++)
        if (reply->fetch->secrets[i].brokered->secret->budget_tokens.present)
            return true;
    return false;
}

static bool holds_body(const BrokerReply *reply) {
    return reply->fetch->editor && reply->fetch->editor->holds_body(reply->status);
}

bool broker_reply_take_body(BrokerReply *reply, const char *bytes, size_t size, bool more_follows) {
    reply->log->received += size;
    if (holds_body(reply)) {
        buffer_append(&reply->held, bytes, size);
        return reply->held.length <= MAX_HELD_BYTES;
    }
    broker_reply_count_tokens(reply, bytes, size, false);
    scrubber_feed(&reply->scrubber, bytes, size, false, &reply->unsent);
    if (!more_follows || reply->unsent.length >= MAX_UNSENT_BYTES)
        broker_reply_flush(reply);
    // The count of tokens ends a reply. Under a budget the reply is read to there, or hanging up early would be free.
    return !reply->client_has_gone || has_token_budget(reply);
}

void broker_reply_finish(BrokerReply *reply, bool is_whole) {
    // Chat Completions reports no count in a stream unless the request asks it to, so one is estimated.
    if (reply->is_event_stream && reply->tokens == 0 && has_token_budget(reply))
        charge_tokens(reply, (reply->log->sent + reply->log->received) / ESTIMATED_BYTES_PER_TOKEN);
    if (is_whole && holds_body(reply) && reply->held.length > 0)
        reply->fetch->editor->edit_body(reply->fetch, &reply->held);
    if (is_whole)
        scrubber_feed(&reply->scrubber, buffer_text(&reply->held), reply->held.length, true, &reply->unsent);
    if (reply->has_begun)
        send_body(reply, is_whole);
    scrubber_free(&reply->scrubber);
    token_usage_free(&reply->usage);
    buffer_free(&reply->head);
    buffer_free(&reply->held);
    buffer_free(&reply->unsent);
}
