#include "helper/gateway/forward.h"

#include <string.h>

#include "helper/gateway/request_body.h"
#include "helper/gateway/tunnel.h"
#include "lib/base/text.h"

enum { CHUNK_BYTES = 16 << 10 };

bool forward_check(const HttpHead *head, const Target *target, const Endpoint *endpoint, Error *error) {
    // A proxy further on would drop a header that Connection names, and then route or frame the request differently.
    static const char *const essential[] = {"host", "content-length", "transfer-encoding"};
    for (size_t i = 0; i < COUNT_OF(essential); i++)
        if (http_header_lists(head, "connection", essential[i]))
            return http_error(error, 400, "the Connection header names %s", essential[i]);
    const char *header = http_header(head, "host");
    Endpoint named = {0};
    if (header && !host_split(header, named.host, &named.port, error))
        return http_error(error, 400, "the Host header: %s", error->message);
    if (!tunnel_check_inner_host(endpoint, named.host, error))
        return false;
    if (!target->is_absolute)
        return true;
    return tunnel_check_inner_host(endpoint, target->endpoint.host, error);
}

static void write_head(const ServerSide *server, const HttpHead *head, const Target *target, bool in_tunnel,
                       Buffer *text) {
    static const char *const for_the_gateway[] = {"proxy-authorization", "proxy-connection", NULL};
    const UpstreamProxy *proxy = server->proxy;
    // An upstream proxy goes where the request line says, so it is only ever given the host that was judged.
    bool is_verbatim = in_tunnel && !proxy;
    AUTO_FREE char *authority = endpoint_format(&server->log.endpoint, 80);
    text_append(text, "%s ", head->method);
    if (proxy)
        text_append(text, "http://%s", authority);
    if (is_verbatim)
        buffer_append_text(text, head->target);
    else
        text_append(text, "%s%s", target->rest[0] == '/' ? "" : "/", target->rest);
    buffer_append_text(text, head->is_http_1_0 ? " HTTP/1.0\r\n" : " HTTP/1.1\r\n");
    if (proxy)
        buffer_append_text(text, proxy->authorization);
    if (!http_header(head, "host"))
        text_append(text, "Host: %s\r\n", authority);
    for (size_t i = 0; i < head->names.count; i++)
        if (is_verbatim || !http_name_in(head->names.items[i], for_the_gateway))
            text_append(text, "%s: %s\r\n", head->names.items[i], head->values.items[i]);
    buffer_append_text(text, "\r\n");
}

static bool pass_chunks(ServerSide *server, const HttpHead *head, Error *error) {
    RequestBody body = request_body_start(server->client, head);
    for (;;) {
        char bytes[CHUNK_BYTES];
        ssize_t count = request_body_read(&body, bytes, sizeof bytes);
        if (count < 0)
            return http_error(error, 400, "the request's chunked body is malformed or has stalled");
        AUTO_BUFFER Buffer chunk = {0};
        http_append_chunk(&chunk, bytes, (size_t)count);
        if (!server_side_send(server, chunk.data, chunk.length))
            return false;
        if (count == 0)
            return true;
    }
}

bool forward_request(ServerSide *server, const HttpHead *head, const Target *target, bool in_tunnel, Error *error) {
    *error = (Error){0};
    AUTO_BUFFER Buffer text = {0};
    write_head(server, head, target, in_tunnel, &text);
    if (!server_side_send(server, text.data, text.length))
        return false;
    if (head->chunked)
        return pass_chunks(server, head, error);
    return server_side_pass(server, head->length);
}
