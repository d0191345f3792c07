#include "helper/gateway/forward.h"

#include <string.h>

#include "helper/gateway/tunnel.h"
#include "lib/base/text.h"

enum { CHUNK_BYTES = 16 << 10 };

bool forward_admits(const HttpHead *head, const Target *target, const Endpoint *endpoint, Error *error) {
    // A proxy further on would drop a header that Connection names.
    static const char *const vital[] = {"host", "content-length", "transfer-encoding"};
    for (size_t i = 0; i < COUNT_OF(vital); i++)
        if (http_header_lists(head, "connection", vital[i]))
            return http_error(error, 400, "the Connection header names %s", vital[i]);
    const char *header = http_header(head, "host");
    Endpoint named = {0};
    if (header && !host_split(header, named.host, &named.port, error))
        return http_error(error, 400, "the Host header: %s", error->message);
    return tunnel_admits_name(endpoint, named.host, error) &&
           (!target->absolute || tunnel_admits_name(endpoint, target->endpoint.host, error));
}

static void write_head(const Uplink *uplink, const HttpHead *head, const Target *target, bool in_tunnel, Buffer *text) {
    static const char *const for_us[] = {"proxy-authorization", "proxy-connection", NULL};
    AUTO_FREE char *authority = endpoint_format(&uplink->visit.endpoint, 80);
    text_append(text, "%s ", head->method);
    if (uplink->proxy)
        text_append(text, "http://%s", authority);
    if (in_tunnel && !uplink->proxy)
        buffer_append_text(text, head->target);
    else
        text_append(text, "%s%s", target->rest[0] == '/' ? "" : "/", target->rest);
    text_append(text, " HTTP/1.%d\r\n%s", !head->old, uplink->proxy ? uplink->proxy->authorization : "");
    if (!http_header(head, "host"))
        text_append(text, "Host: %s\r\n", authority);
    for (size_t i = 0; i < head->names.count; i++)
        if ((in_tunnel && !uplink->proxy) || !http_name_in(head->names.items[i], for_us))
            text_append(text, "%s: %s\r\n", head->names.items[i], head->values.items[i]);
    buffer_append_text(text, "\r\n");
}

static bool pass_chunks(Uplink *uplink, const HttpHead *head, Error *error) {
    RequestBody body = request_body_start(uplink->peer, head);
    for (;;) {
        char bytes[CHUNK_BYTES];
        ssize_t count = request_body_read(&body, bytes, sizeof bytes);
        if (count < 0)
            return http_error(error, 400, "the request's chunked body is malformed or has stalled");
        AUTO_BUFFER Buffer chunk = {0};
        http_append_chunk(&chunk, bytes, (size_t)count);
        if (!uplink_send(uplink, chunk.data, chunk.length))
            return false;
        if (count == 0)
            return true;
    }
}

bool forward_request(Uplink *uplink, const HttpHead *head, const Target *target, bool in_tunnel, Error *error) {
    *error = (Error){0};
    AUTO_BUFFER Buffer text = {0};
    write_head(uplink, head, target, in_tunnel, &text);
    return uplink_send(uplink, text.data, text.length) &&
           (head->chunked ? pass_chunks(uplink, head, error) : uplink_pass(uplink, head->length));
}
