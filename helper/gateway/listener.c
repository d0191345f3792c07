#include "helper/gateway/listener.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "helper/gateway/channel.h"
#include "helper/gateway/proxy.h"
#include "helper/gateway/pump.h"
#include "helper/gateway/resolver.h"
#include "helper/gateway/server_side.h"
#include "helper/gateway/tunnel.h"
#include "helper/gateway/worker.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/tcp.h"

enum { MOST_CONNECTIONS = 1024, PAUSE_MS = 100, SCREENING_MS = 1000 };

#define TOO_MANY                                                                                                       \
    "HTTP/1.1 503 sandvault: the session is at its limit of 1024 connections\r\n"                                      \
    "Content-Length: 0\r\nConnection: close\r\n\r\n"

typedef struct {
    int fd;
    uint16_t published; // the port inside to which it leads, or 0 if connections come from inside
} Doorway;

static atomic_int connection_count, unscreened_count;
static int entrance = -1; // the first socket from inside, at which connections to hosts arrive

// A server inside may listen on either loopback address.
static void carry_inward(Peer *peer, uint16_t port) {
    for (size_t i = 0; i < COUNT_OF(tcp_loopbacks); i++) {
        AUTO_CLOSE int fd = channel_ask_socket(!address_is_v4(&tcp_loopbacks[i]));
        if (!dial_socket(fd, &tcp_loopbacks[i], port))
            continue;
        tcp_prepare(fd);
        Uplink uplink = {.peer = peer};
        if (uplink_adopt(&uplink, descriptor_take(&fd)))
            uplink_pass(&uplink, PUMP_ALL);
        uplink_finish(&uplink);
        return;
    }
    tcp_reset_on_close(peer->fd);
}

static void *serve(void *context) {
    AUTO_FREE Doorway *accepted = context;
    Peer peer = {accepted->fd};
    tcp_prepare(peer.fd);
    Error refusal;
    bool passes = accepted->published || proxy_screen(&peer, &refusal);
    unscreened_count--;
    if (accepted->published)
        carry_inward(&peer, accepted->published);
    else if (passes)
        proxy_serve(&peer);
    else
        tunnel_refuse(&peer, &refusal);
    buffer_free(&peer.pending);
    connection_count--;
    close(peer.fd);
    return NULL;
}

static void watch(void *context);

static void accept_one(void *context) {
    const Doorway *listening = context;
    int fd = socket_accept(listening->fd);
    if (fd < 0) {
        if (errno != EAGAIN && errno != ECONNABORTED) {
            loop_unwatch(listening->fd, POLLIN);
            loop_after(PAUSE_MS, watch, context);
        }
        return;
    }
    Doorway *accepted = memory_allocate(1, sizeof *accepted);
    *accepted = (Doorway){fd, listening->published};
    unscreened_count++;
    if (++connection_count <= MOST_CONNECTIONS && worker_start(NULL, serve, accepted))
        return;
    unscreened_count--;
    connection_count--;
    send(fd, TOO_MANY, sizeof TOO_MANY - 1, MSG_DONTWAIT);
    close(fd);
    free(accepted);
}

static void watch(void *context) {
    loop_watch(((const Doorway *)context)->fd, POLLIN, accept_one, context);
}

static void add(int fd, uint16_t published) {
    Doorway *listening = memory_allocate(1, sizeof *listening);
    *listening = (Doorway){fd, published};
    pump_tune_listener(fd);
    watch(listening);
}

bool listener_add(int fd, Error *error) {
    int type = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) != 0)
        return error_errno(error, "cannot listen");
    if (type == SOCK_DGRAM)
        return resolver_start(fd) || error_set(error, "cannot start the resolver");
    entrance = entrance < 0 ? fd : entrance;
    add(fd, 0);
    return true;
}

bool listener_publish(uint16_t port, Error *error) {
    AUTO_CLOSE int v4 = tcp_listen(&tcp_loopbacks[0], port, SOCK_STREAM);
    int v6 = v4 < 0 ? -1 : tcp_listen(&tcp_loopbacks[1], port, SOCK_STREAM);
    // A host may lack IPv6. But if another program has the port there, "localhost" would lead to either.
    if (v4 < 0 || (v6 < 0 && errno == EADDRINUSE))
        return error_errno(error, "cannot publish port %u (%s)", port,
                           errno == EACCES ? "choose one above 1023" : "stop what listens there, or choose another");
    add(descriptor_take(&v4), port);
    if (v6 >= 0)
        add(v6, port);
    return true;
}

void listener_finish(void) {
    for (int i = 0; i < MOST_CONNECTIONS; i++) {
        AUTO_CLOSE int fd = socket_accept(entrance);
        if (fd < 0)
            break;
        proxy_screen(&(Peer){fd}, &(Error){0});
    }
    for (int waited_ms = 0; unscreened_count > 0 && waited_ms < SCREENING_MS; waited_ms++)
        poll(NULL, 0, 1);
}
