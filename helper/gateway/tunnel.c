#include "helper/gateway/tunnel.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "helper/gateway/access.h"
#include "helper/gateway/channel.h"
#include "helper/gateway/pump.h"
#include "helper/gateway/tls.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/tcp.h"

enum { REQUEST_LINE_TIMEOUT_MS = 500 };

typedef ParseResult Recogniser(const char *bytes, size_t size);

bool tunnel_check_inner_host(const Endpoint *endpoint, const char *host, Error *error) {
    Endpoint named = {.port = endpoint->port};
    snprintf(named.host, sizeof named.host, "%s", host);
    if (!host[0] || endpoint_equals(&named, endpoint))
        return true;
    Route route;
    if (!access_check(&named, &route, error))
        return false;
    // A secret's host may be named here if it is allowed too. The server then gets only the placeholder.
    if (route.kind == ROUTE_TUNNEL || (route.decision.verdict == HOST_ALLOWED && !route.confirm))
        return true;
    http_error(error, 403, "a connection to %s names %s, whose requests must be judged; connect to it by its name",
               endpoint->host, named.host);
    channel_report_denial(&(Denial){.endpoint = &named}, error->message);
    return false;
}

static void report_cut_off(const ServerSide *server, const char *why) {
    const Endpoint *endpoint = &server->log.endpoint;
    AUTO_FREE char *reason = string_format("a connection to %s was cut off: %s", endpoint->host, why);
    channel_report_denial(&(Denial){.endpoint = endpoint}, reason);
}

// PARSE_MORE if the client has stalled or gone.
static ParseResult await_hello(Client *client, char host[HOST_SIZE]) {
    int64_t deadline = clock_now_ms() + CLIENT_HEAD_TIMEOUT_MS;
    for (;;) {
        ParseResult result = tls_parse_hello(client->pending.data, client->pending.length, host);
        if (result != PARSE_MORE || !client_read_more(client, deadline))
            return result;
    }
}

bool tunnel_read_hello(Client *client, char host[HOST_SIZE]) {
    return await_hello(client, host) == PARSE_DONE;
}

// The server gets no byte until the whole hello has been judged.
static bool check_tls_hello(ServerSide *server) {
    char host[HOST_SIZE];
    ParseResult result = await_hello(server->client, host);
    if (result == PARSE_BAD)
        report_cut_off(server, "its TLS hello is malformed, so the host that it names is unknown");
    if (result != PARSE_DONE)
        return false;
    return tunnel_check_inner_host(&server->log.endpoint, host, &(Error){0});
}

// For bytes that are not TLS, and not yet an HTTP request. Some protocols send a first message with no line end and
// wait for the answer, so the bytes cannot be held back. They are sent on, but watched until they cannot be HTTP. If
// they do turn into a request line, it is too late to judge that request, and the connection is cut off.
static bool check_other_protocol(ServerSide *server) {
    Buffer *pending = &server->client->pending;
    size_t sent = 0;
    for (;;) {
        ParseResult result = http_recognise(pending->data, pending->length);
        if (result == PARSE_BAD)
            break;
        if (result == PARSE_DONE) {
            report_cut_off(server, "its HTTP request line came too slowly to be judged");
            return false;
        }
        if (pending->length > HTTP_MAX_HEAD_BYTES) {
            report_cut_off(server, "its first line is over the limit of 64K");
            return false;
        }
        bool was_sent = server_side_send(server, pending->data + sent, pending->length - sent);
        sent = pending->length;
        if (!was_sent)
            break;
        if (!client_read_more(server->client, NO_DEADLINE))
            break;
    }
    buffer_consume(pending, sent);
    return true;
}

// Reads until `recognise` can tell. PARSE_MORE if it still cannot at the deadline, the size limit or the input's end.
static ParseResult await_recognition(Client *client, Recogniser *recognise, int64_t timeout_ms) {
    int64_t deadline = clock_now_ms() + timeout_ms;
    for (;;) {
        ParseResult result = recognise(buffer_text(&client->pending), client->pending.length);
        if (result != PARSE_MORE || client->pending.length > HTTP_MAX_HEAD_BYTES)
            return result;
        if (!client_read_more(client, deadline))
            return PARSE_MORE;
    }
}

// At least one byte is pending. Methods are written in capitals, so no other protocol is kept waiting.
static bool await_http_request(Client *client) {
    char first = client->pending.data[0];
    bool may_be_method = first >= 'A' && first <= 'Z';
    return await_recognition(client, http_recognise, may_be_method ? REQUEST_LINE_TIMEOUT_MS : 0) == PARSE_DONE;
}

// What might still be TLS is held to TLS's rules, so that stalling gains nothing.
bool tunnel_may_be_tls(Client *client) {
    return await_recognition(client, tls_recognise, CLIENT_HEAD_TIMEOUT_MS) != PARSE_BAD;
}

bool tunnel_carry_unless_http(ServerSide *server) {
    Client *client = server->client;
    if (client->pending.length == 0 && !client_read_more(client, NO_DEADLINE)) {
        // A client that has only finished sending may still be reading. One whose connection failed is not.
        if (errno != 0)
            server_side_drop(server);
        return false;
    }
    bool is_allowed = false;
    if (tunnel_may_be_tls(client))
        is_allowed = check_tls_hello(server);
    else if (await_http_request(client))
        return true;
    else
        is_allowed = check_other_protocol(server);
    if (is_allowed) {
        server_side_pass(server, PUMP_ALL);
    } else {
        server_side_drop(server);
        tcp_reset_on_close(client->fd);
    }
    return false;
}

void tunnel_refuse(Client *client, const Error *error) {
    if (await_recognition(client, http_recognise, REQUEST_LINE_TIMEOUT_MS) == PARSE_DONE)
        client_refuse(client, error, false);
    else
        tcp_reset_on_close(client->fd);
}
