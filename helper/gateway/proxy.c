#include "helper/gateway/proxy.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>

#include "helper/gateway/access.h"
#include "helper/gateway/broker.h"
#include "helper/gateway/forward.h"
#include "helper/gateway/inside.h"
#include "helper/gateway/inspect.h"
#include "helper/gateway/pump.h"
#include "helper/gateway/resolver.h"
#include "helper/gateway/settings.h"
#include "helper/gateway/tunnel.h"
#include "lib/base/clock.h"
#include "lib/base/tcp.h"

#define TUNNEL_IS_OPEN "HTTP/1.1 200 Connection established\r\n\r\n"

typedef struct {
    Client *client;
    ServerSide server;
    Fetcher fetcher;
    Endpoint tunnel;                  // where everything goes from now on; its host is "" until that is settled
    bool any_protocol;                // the next bytes need not be HTTP
    bool is_from_session;             // the guest has said so
    uint64_t received_before_request; // from the server, when the last request was sent
} ProxyConnection;

static bool is_gateway(const Endpoint *endpoint) {
    return endpoint->port == gateway_settings.port && endpoint_is_loopback(endpoint);
}

static bool is_in_tunnel(const ProxyConnection *connection) {
    return connection->tunnel.host[0] != '\0';
}

static bool has_token_as_password(const char *authorization) {
    size_t size = strlen(gateway_settings.token);
    AUTO_FREE char *pair = http_decode_basic(authorization);
    const char *colon = pair ? strchr(pair, ':') : NULL;
    if (!colon)
        return false;
    const char *password = colon + 1;
    // In constant time, since anyone on the host can make guesses.
    return strlen(password) == size && sodium_memcmp(password, gateway_settings.token, size) == 0;
}

// Where the session has a token, anyone on the host can connect. Most clients send the token as their password. Java
// and Chromium cannot be given one, so a client that sends none must be a process of the session.
static bool is_authorized(ProxyConnection *connection, const HttpHead *head) {
    if (!gateway_settings.token[0])
        return true;
    const char *authorization = http_header(head, "proxy-authorization");
    if (authorization)
        return has_token_as_password(authorization);
    if (!connection->is_from_session)
        connection->is_from_session = access_is_from_session(connection->client);
    return connection->is_from_session;
}

// Leaves the last server, since the client has moved on. Replies are not parsed, so their ends are unknown. If a reply
// has begun, the client is taken to have waited for all of it. If none has, it is still to come, and is passed on.
static void leave_server(ProxyConnection *connection) {
    ServerSide *server = &connection->server;
    bool awaits_reply = server->log.sent > 0 && server->log.received == connection->received_before_request;
    if (awaits_reply)
        server_side_drain(server);
    else
        server_side_drop(server);
    connection->received_before_request = 0;
}

// `greeting`, unless it is NULL, tells the client that the tunnel is open. For a host whose requests are judged, this
// serves the connection to its end, and returns false with no error.
static bool open_tunnel(ProxyConnection *connection, const Endpoint *endpoint, const char *greeting, Error *error) {
    leave_server(connection);
    Route route;
    if (!access_check(endpoint, &route, error))
        return false;
    if (route.kind == ROUTE_INSPECT) {
        if (greeting)
            client_send_text(connection->client, greeting);
        inspect_serve(connection->client, endpoint);
        return false;
    }
    connection->tunnel = *endpoint;
    // Upstream proxies seldom allow CONNECT to port 80, so there each request is forwarded by itself.
    if (endpoint->port == 80 && upstream_proxy_for(endpoint, true)) {
        if (!greeting)
            return true;
        return client_send_text(connection->client, greeting);
    }
    connection->any_protocol = true;
    OutboundRequest request = {.client = connection->client, .endpoint = *endpoint};
    return server_side_open(&connection->server, &request, greeting, error);
}

// Keeps the connection to the last server if this request can use it, and otherwise makes a new one.
static bool reach_server(ProxyConnection *connection, const Endpoint *endpoint, bool switches_protocol, Error *error) {
    ServerSide *server = &connection->server;
    // After a switch the client's bytes go unparsed. An upstream proxy that takes plain requests would carry them to
    // any host that they name, so a switch gets a CONNECT tunnel to the one host that was judged.
    bool needs_tunnel = switches_protocol && server->proxy;
    if (!endpoint_equals(&server->log.endpoint, endpoint) || needs_tunnel)
        leave_server(connection);
    if (server->fd >= 0)
        return true;
    OutboundRequest request = {.client = connection->client, .endpoint = *endpoint, .plain_http = !switches_protocol};
    return server_side_open(server, &request, NULL, error);
}

// `endpoint` itself has been judged.
static bool forward(ProxyConnection *connection, const HttpHead *head, const Target *target, const Endpoint *endpoint,
                    Error *error) {
    if (!forward_check(head, target, endpoint, error))
        return false;
    // The upstream proxy may answer this itself, by repeating the request with its own password in it.
    if (http_is_trace(head) && upstream_proxy_for(endpoint, true))
        return http_error(error, 403, "%s is not sent through the upstream proxy", head->method);
    bool switches_protocol = http_header(head, "upgrade") || strcmp(head->method, "CONNECT") == 0;
    if (!reach_server(connection, endpoint, switches_protocol, error))
        return false;
    ServerSide *server = &connection->server;
    connection->any_protocol = switches_protocol;
    connection->received_before_request = server->log.received;
    if (forward_request(server, head, target, is_in_tunnel(connection), error))
        return true;
    // The server has part of a request, and would wait for the rest.
    if (error->code != 0)
        server_side_drop(server);
    return false;
}

// Takes `fd` over. The bytes never leave the session, so none of them is judged or logged.
static bool forward_inside(ProxyConnection *connection, const HttpHead *head, const Target *target, int fd,
                           Error *error) {
    leave_server(connection);
    bool is_connect = strcmp(head->method, "CONNECT") == 0;
    if (is_connect)
        client_send_text(connection->client, TUNNEL_IS_OPEN);
    ServerSide *server = &connection->server;
    server->proxy = NULL;
    server->log = (ConnectionLog){0};
    if (!server_side_adopt(server, fd))
        return false;
    if (!is_connect && !forward_request(server, head, target, false, error))
        return false;
    if (!is_connect && !http_header(head, "upgrade"))
        return true;
    server_side_pass(server, PUMP_ALL);
    return false;
}

// False ends the connection, with a refusal if the error has a code.
static bool serve_request(ProxyConnection *connection, Error *error) {
    AUTO_HEAD HttpHead head = {0};
    if (!client_read_head(connection->client, &head, error))
        return false;
    Target target;
    if (!target_parse(&head, &target, error))
        return http_error(error, 400, "%s", error->message);
    if (is_in_tunnel(connection))
        return forward(connection, &head, &target, &connection->tunnel, error);
    bool is_connect = strcmp(head.method, "CONNECT") == 0;
    // A request for the gateway itself is for the broker, which does its own check of the token.
    if (!target.is_absolute || is_gateway(&target.endpoint)) {
        leave_server(connection);
        // Some clients tunnel everything. Their next requests arrive on this connection, as if there were no tunnel.
        if (is_connect)
            return client_send_text(connection->client, TUNNEL_IS_OPEN);
        return broker_serve_named(connection->client, &connection->fetcher, &head, target.rest);
    }
    if (!is_authorized(connection, &head))
        return http_error(error, 407, "this proxy serves one session, whose proxy variables hold its token");
    int inside = inside_connect_local(&target.endpoint);
    if (inside >= 0)
        return forward_inside(connection, &head, &target, inside, error);
    if (is_connect)
        return open_tunnel(connection, &target.endpoint, TUNNEL_IS_OPEN, error);
    Route route;
    if (!access_check(&target.endpoint, &route, error))
        return false;
    if (route.kind == ROUTE_INSPECT) {
        leave_server(connection);
        return broker_serve_host(connection->client, &connection->fetcher, &head, &target, &target.endpoint);
    }
    return forward(connection, &head, &target, &target.endpoint, error);
}

// True once a request has begun. False if the client has no more, or if it spoke another protocol, to its end.
static bool await_request(ProxyConnection *connection) {
    Client *client = connection->client;
    if (connection->any_protocol)
        return tunnel_carry_unless_http(&connection->server);
    if (client->pending.length > 0)
        return true;
    // While the server's side is open a reply may be streaming, and the server decides how long is too long.
    int64_t deadline = connection->server.fd >= 0 ? NO_DEADLINE : clock_now_ms() + CLIENT_IDLE_TIMEOUT_MS;
    if (client_read_more(client, deadline))
        return true;
    // A client that has only finished sending may still be reading. One whose connection failed is not.
    if (errno != 0)
        server_side_drop(&connection->server);
    return false;
}

// The local end of the socket is the address that the client dialled. The resolver knows which name that stands for.
static bool find_dialled(const Client *client, Endpoint *endpoint) {
    Address address;
    if (!tcp_local_end(client->fd, &address, &endpoint->port))
        return false;
    if (address_is_loopback(&address))
        memcpy(endpoint->host, "localhost", sizeof "localhost");
    else if (!resolver_find_name(&address, endpoint->host))
        address_format(&address, endpoint->host);
    return true;
}

// Where there is a token the gateway shares the host's loopback, so nothing is carried without an authorized request.
static bool is_for_a_host(const Endpoint *dialled) {
    return !gateway_settings.token[0] && !is_gateway(dialled);
}

bool proxy_precheck(const Client *client, Error *error) {
    Endpoint dialled;
    // There is nothing to report, and proxy_serve will drop the connection.
    if (!find_dialled(client, &dialled))
        return true;
    if (!is_for_a_host(&dialled))
        return true;
    return access_precheck(&dialled, error);
}

static void serve_requests(ProxyConnection *connection) {
    while (await_request(connection)) {
        Error error = {0};
        if (serve_request(connection, &error))
            continue;
        if (error.code != 0) {
            // First, so that the reply thread cannot write into the middle of the refusal.
            leave_server(connection);
            client_refuse(connection->client, &error, false);
        }
        return;
    }
}

void proxy_serve(Client *client) {
    ProxyConnection connection = {.client = client, .server = {.client = client, .fd = -1}};
    Endpoint dialled;
    if (!find_dialled(client, &dialled))
        return;
    if (is_for_a_host(&dialled)) {
        Error error = {0};
        if (!open_tunnel(&connection, &dialled, NULL, &error)) {
            if (error.code != 0)
                tunnel_refuse(client, &error);
            return;
        }
    }
    serve_requests(&connection);
    server_side_finish(&connection.server);
    fetcher_free(&connection.fetcher);
}
