#include "helper/gateway/request_body.h"

#include <string.h>

#include "lib/base/clock.h"

#define LINE_END "\r\n"

enum { SKIP_BYTES = 16 << 10 };

RequestBody request_body_start(Client *client, const HttpHead *head) {
    return (RequestBody){.client = client, .expects_chunk = head->chunked, .left = head->length};
}

static bool read_more(Client *client) {
    return client_read_more(client, clock_now_ms() + CLIENT_IDLE_TIMEOUT_MS);
}

// Waits until a whole line is pending, and gives its length without the line end. False if that is over `limit`.
static bool await_line(Client *client, size_t limit, size_t *length) {
    for (;;) {
        const char *start = buffer_text(&client->pending);
        const char *end = strstr(start, LINE_END);
        if (end) {
            *length = (size_t)(end - start);
            return *length <= limit;
        }
        // The one byte more may be the first half of the line end.
        if (client->pending.length > limit + 1)
            return false;
        if (!read_more(client))
            return false;
    }
}

// Drops lines up to and including an empty one, if they hold no more than `limit` bytes before it.
static bool skip_to_empty_line(Client *client, size_t limit) {
    for (;;) {
        size_t length = 0;
        if (!await_line(client, limit, &length))
            return false;
        buffer_consume(&client->pending, length + strlen(LINE_END));
        if (length == 0)
            return true;
        limit -= length;
    }
}

static bool read_chunk_size(Client *client, uint64_t *size) {
    for (;;) {
        size_t used = 0;
        ParseResult result = http_parse_chunk_line(buffer_text(&client->pending), client->pending.length, size, &used);
        if (result == PARSE_BAD)
            return false;
        if (result == PARSE_DONE) {
            buffer_consume(&client->pending, used);
            return true;
        }
        if (!read_more(client))
            return false;
    }
}

static bool start_chunk(RequestBody *body) {
    // The data of the chunk before must be followed by a line end, and by nothing else.
    if (body->in_chunk && !skip_to_empty_line(body->client, 0))
        return false;
    if (!read_chunk_size(body->client, &body->left))
        return false;
    body->in_chunk = body->left > 0;
    if (body->in_chunk)
        return true;
    body->expects_chunk = false;
    // Trailers are dropped: they are headers that nothing has judged.
    return skip_to_empty_line(body->client, HTTP_MAX_HEAD_BYTES);
}

ssize_t request_body_read(RequestBody *body, char *bytes, size_t capacity) {
    bool is_between_chunks = body->expects_chunk && body->left == 0;
    if (is_between_chunks && !start_chunk(body))
        return -1;
    if (body->left == 0)
        return 0;
    Buffer *pending = &body->client->pending;
    if (pending->length == 0 && !read_more(body->client))
        return -1;
    size_t count = pending->length < capacity ? pending->length : capacity;
    if (count > body->left)
        count = (size_t)body->left;
    memcpy(bytes, pending->data, count);
    buffer_consume(pending, count);
    body->left -= count;
    return (ssize_t)count;
}

bool request_body_skip(RequestBody *body) {
    char dropped[SKIP_BYTES];
    for (;;) {
        ssize_t count = request_body_read(body, dropped, sizeof dropped);
        if (count <= 0)
            return count == 0;
    }
}
