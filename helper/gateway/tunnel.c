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

enum { REQUEST_LINE_MS = 500 };

bool tunnel_admits_name(const Endpoint *endpoint, const char *host, Error *error) {
    Endpoint named = {.port = endpoint->port};
    snprintf(named.host, sizeof named.host, "%s", host);
    return !host[0] || endpoint_equals(&named, endpoint) || gate_admits(&named, error);
}

static bool report(const Uplink *uplink, const char *what) {
    const Endpoint *endpoint = &uplink->visit.endpoint;
    AUTO_FREE char *reason = string_format("a connection to %s was cut off: %s", endpoint->host, what);
    channel_report_denial(&(Denial){endpoint}, reason);
    return false;
}

static bool admits_hello(Uplink *uplink) {
    Peer *peer = uplink->peer;
    int64_t deadline = clock_now_ms() + PEER_HEAD_MS;
    char host[HOST_SIZE];
    ParseResult result = PARSE_MORE;
    while ((result = tls_parse_hello(peer->pending.data, peer->pending.length, host)) == PARSE_MORE)
        if (!peer_fill(peer, deadline))
            return false;
    return result == PARSE_DONE ? tunnel_admits_name(&uplink->visit.endpoint, host, &(Error){0})
                                : report(uplink, "its TLS hello is malformed, so the host that it names is unknown");
}

// A protocol whose first message has no end of line waits for an answer, so the bytes must go. They stay under watch:
// if they do turn into a request, it is too late to judge it.
static bool admits_unfinished_line(Uplink *uplink) {
    Buffer *pending = &uplink->peer->pending;
    size_t sent = 0;
    ParseResult result = PARSE_MORE;
    while ((result = http_recognise(pending->data, pending->length)) == PARSE_MORE) {
        if (pending->length > HTTP_MAX_HEAD_BYTES)
            return report(uplink, "its first line is over the limit of 64K");
        bool going = uplink_send(uplink, pending->data + sent, pending->length - sent);
        sent = pending->length;
        if (!going || !peer_fill(uplink->peer, NO_DEADLINE))
            break;
    }
    buffer_consume(pending, sent);
    return result != PARSE_DONE || report(uplink, "its HTTP request line came too slowly to be judged");
}

// Reads while `recognise` cannot tell, up to the deadline.
static ParseResult await_verdict(Peer *peer, ParseResult (*recognise)(const char *, size_t), int64_t deadline) {
    ParseResult result = PARSE_MORE;
    while ((result = recognise(buffer_text(&peer->pending), peer->pending.length)) == PARSE_MORE &&
           peer->pending.length <= HTTP_MAX_HEAD_BYTES && peer_fill(peer, deadline))
        continue;
    return result;
}

bool tunnel_carry_unless_http(Uplink *uplink) {
    Peer *peer = uplink->peer;
    if (!peer->pending.length && !peer_fill(peer, NO_DEADLINE)) {
        if (errno)
            uplink_drop(uplink, false);
        return false;
    }
    bool is_tls = await_verdict(peer, tls_recognise, clock_now_ms() + PEER_HEAD_MS) != PARSE_BAD;
    // Methods are written in capitals, so nothing else is kept waiting.
    int64_t patience = peer->pending.data[0] >= 'A' && peer->pending.data[0] <= 'Z' ? REQUEST_LINE_MS : 0;
    if (!is_tls && await_verdict(peer, http_recognise, clock_now_ms() + patience) == PARSE_DONE)
        return true;
    if (is_tls ? admits_hello(uplink) : admits_unfinished_line(uplink)) {
        uplink_pass(uplink, PUMP_ALL);
    } else {
        uplink_drop(uplink, false);
        tcp_reset_on_close(peer->fd);
    }
    return false;
}

void tunnel_refuse(Peer *peer, const Error *error) {
    if (await_verdict(peer, http_recognise, clock_now_ms() + REQUEST_LINE_MS) == PARSE_DONE)
        peer_refuse(peer, error, false);
    else
        tcp_reset_on_close(peer->fd);
}
