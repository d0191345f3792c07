#include "helper/gateway/proxy.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>
#include <strings.h>

#include "helper/gateway/access.h"
#include "helper/gateway/broker.h"
#include "helper/gateway/forward.h"
#include "helper/gateway/resolver.h"
#include "helper/gateway/settings.h"
#include "helper/gateway/tunnel.h"
#include "lib/base/clock.h"
#include "lib/base/tcp.h"

#define TUNNEL_IS_OPEN "HTTP/1.1 200 Connection established\r\n\r\n"

typedef struct {
    Peer *peer;
    Uplink uplink;
    Fetcher fetcher;
    Endpoint tunnel;          // where everything goes, once that is settled
    bool any_protocol;        // the next bytes need not be HTTP
    uint64_t received_before; // from the uplink, when the last request went
} Conversation;

static bool is_gateway(const Endpoint *endpoint) {
    return endpoint->port == gateway_settings.port && endpoint_is_loopback(endpoint);
}

static bool shows_token(const HttpHead *head) {
    size_t size = strlen(gateway_settings.token);
    AUTO_FREE char *pair = http_decode_basic(http_header(head, "proxy-authorization"));
    const char *colon = pair ? strchr(pair, ':') : NULL;
    return size == 0 ||
           (colon && strlen(colon + 1) == size && sodium_memcmp(colon + 1, gateway_settings.token, size) == 0);
}

// Replies are not parsed. A client that sends its next request only after a reply has begun is taken to have all of it.
static void drop_uplink(Conversation *conversation) {
    Uplink *uplink = &conversation->uplink;
    uplink_drop(uplink, uplink->visit.sent > 0 && uplink->visit.received == conversation->received_before);
    conversation->received_before = 0;
}

static bool open_tunnel(Conversation *conversation, const Endpoint *endpoint, const char *greeting, Error *error) {
    drop_uplink(conversation);
    if (!gate_admits(endpoint, error))
        return false;
    conversation->tunnel = *endpoint;
    // Company proxies seldom allow CONNECT to port 80, so there each request is sent by itself.
    if (endpoint->port == 80 && company_proxy_for(endpoint, true))
        return !greeting || peer_send_text(conversation->peer, greeting);
    conversation->any_protocol = true;
    return uplink_open(&conversation->uplink, &(DialRequest){*endpoint}, greeting, error);
}

static bool forward(Conversation *conversation, const HttpHead *head, const Target *target, Error *error) {
    Uplink *uplink = &conversation->uplink;
    bool in_tunnel = conversation->tunnel.host[0];
    const Endpoint *endpoint = in_tunnel ? &conversation->tunnel : &target->endpoint;
    if ((!in_tunnel && !gate_admits(endpoint, error)) || !forward_admits(head, target, endpoint, error))
        return false;
    // The proxy may answer these itself, by repeating the request with its password in it.
    if ((strcasecmp(head->method, "TRACE") == 0 || strcasecmp(head->method, "TRACK") == 0) &&
        company_proxy_for(endpoint, true))
        return http_error(error, 403, "%s is not sent through the upstream proxy", head->method);
    // Bytes that nothing has judged must never reach a company proxy, which would take them anywhere.
    bool switches = http_header(head, "upgrade") || strcmp(head->method, "CONNECT") == 0;
    if (!endpoint_equals(&uplink->visit.endpoint, endpoint) || (switches && uplink->proxy))
        drop_uplink(conversation);
    if (uplink->fd < 0 && !uplink_open(uplink, &(DialRequest){*endpoint, .plain_http = !switches}, NULL, error))
        return false;
    conversation->any_protocol = switches;
    conversation->received_before = uplink->visit.received;
    if (forward_request(uplink, head, target, in_tunnel, error))
        return true;
    if (error->code)
        uplink_drop(uplink, false);
    return false;
}

// False ends the conversation, with a refusal if the error has a code.
static bool serve_request(Conversation *conversation, Error *error) {
    AUTO_HEAD HttpHead head = {0};
    Target target;
    if (!peer_read_head(conversation->peer, &head, error))
        return false;
    if (!target_parse(&head, &target, error))
        return http_error(error, 400, "%s", error->message);
    if (conversation->tunnel.host[0])
        return forward(conversation, &head, &target, error);
    bool connects = strcmp(head.method, "CONNECT") == 0;
    if (!target.absolute || is_gateway(&target.endpoint)) {
        drop_uplink(conversation);
        return connects ? peer_send_text(conversation->peer, TUNNEL_IS_OPEN)
                        : broker_serve(conversation->peer, &conversation->fetcher, &head, target.rest);
    }
    if (!shows_token(&head))
        return http_error(error, 407, "this proxy serves one session, whose proxy variables hold its token");
    return connects ? open_tunnel(conversation, &target.endpoint, TUNNEL_IS_OPEN, error)
                    : forward(conversation, &head, &target, error);
}

static bool await_request(Conversation *conversation) {
    Peer *peer = conversation->peer;
    if (conversation->any_protocol)
        return tunnel_carry_unless_http(&conversation->uplink);
    // While an uplink is open a reply may be streaming, and the far side decides how long is too long.
    int64_t deadline = conversation->uplink.fd >= 0 ? NO_DEADLINE : clock_now_ms() + PEER_IDLE_MS;
    if (peer->pending.length || peer_fill(peer, deadline))
        return true;
    if (errno)
        uplink_drop(&conversation->uplink, false);
    return false;
}

static bool find_dialled(const Peer *peer, Endpoint *endpoint) {
    Address address;
    if (!tcp_local_end(peer->fd, &address, &endpoint->port))
        return false;
    if (address_is_loopback(&address))
        memcpy(endpoint->host, "localhost", sizeof "localhost");
    else if (!resolver_find_name(&address, endpoint->host))
        address_format(&address, endpoint->host);
    return true;
}

// Where there is a token the gateway shares the host's loopback, and nothing is carried without a request.
static bool is_for_a_host(const Endpoint *dialled) {
    return !gateway_settings.token[0] && !is_gateway(dialled);
}

bool proxy_screen(const Peer *peer, Error *error) {
    Endpoint dialled;
    return !find_dialled(peer, &dialled) || !is_for_a_host(&dialled) || !gate_refuses_outright(&dialled, error);
}

void proxy_serve(Peer *peer) {
    Conversation conversation = {peer, .uplink = {.peer = peer, .fd = -1}};
    Endpoint dialled;
    Error error = {0};
    if (!find_dialled(peer, &dialled))
        return;
    if (is_for_a_host(&dialled) && !open_tunnel(&conversation, &dialled, NULL, &error)) {
        tunnel_refuse(peer, &error);
        return;
    }
    do
        error.code = 0;
    while (await_request(&conversation) && serve_request(&conversation, &error));
    if (error.code) {
        drop_uplink(&conversation);
        peer_refuse(peer, &error, false);
    }
    uplink_finish(&conversation.uplink);
    fetcher_free(&conversation.fetcher);
}
