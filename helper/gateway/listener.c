#include "helper/gateway/listener.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "helper/gateway/channel.h"
#include "helper/gateway/inside.h"
#include "helper/gateway/inspect.h"
#include "helper/gateway/proxy.h"
#include "helper/gateway/pump.h"
#include "helper/gateway/resolver.h"
#include "helper/gateway/server_side.h"
#include "helper/gateway/slots.h"
#include "helper/gateway/thread.h"
#include "helper/gateway/tunnel.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/tcp.h"

enum {
    ACCEPT_PAUSE_MS = 100,
    LAST_REPORTS_TIMEOUT_MS = 1000,
    SLOT_WAIT_MS = 2 * SLOTS_SILENCE_MS, // long enough for every abandoned connection to notice
    LIMIT_REPORT_MS = 60000,             // the least time between two reports of the limit
};

#define TOO_MANY "HTTP/1.1 503 sandvault: " SLOTS_LIMIT_TEXT "\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"

// A listening socket, or a connection that one has accepted.
typedef struct {
    int fd;
    uint16_t published_port; // the port inside to which it leads, or 0 if its clients are inside
} Socket;

static atomic_int unchecked_count; // connections whose threads have not yet finished proxy_precheck
static int first_listener = -1;    // the one at which the session's connections to hosts arrive
static int64_t full_since;         // when a connection first found no slot; 0 if the last one found one

static void serve_published_port(Client *client, uint16_t port) {
    unchecked_count--;
    int fd = inside_connect_port(port);
    if (fd < 0) {
        tcp_reset_on_close(client->fd);
        return;
    }
    ServerSide server = {.client = client, .fd = -1};
    if (!server_side_adopt(&server, fd))
        return;
    server_side_pass(&server, PUMP_ALL);
    server_side_finish(&server);
}

static void serve_session(Client *client) {
    Error refusal;
    bool may_pass = proxy_precheck(client, &refusal);
    unchecked_count--;
    if (may_pass)
        proxy_serve(client);
    else
        tunnel_refuse(client, &refusal);
}

static void *run_client_thread(void *context) {
    AUTO_FREE Socket *accepted = context;
    Client client = {.fd = accepted->fd};
    tcp_prepare(client.fd);
    slots_probe(&client);
    if (accepted->published_port)
        serve_published_port(&client, accepted->published_port);
    else
        serve_session(&client);
    client_free(&client);
    // Before the close, so that a client that sees it and connects again finds the place free.
    slots_give_back();
    close(client.fd);
    return NULL;
}

static bool start_client_thread(int fd, uint16_t published_port) {
    if (!slots_have_room())
        return false;
    Socket *accepted = memory_allocate(1, sizeof *accepted);
    *accepted = (Socket){.fd = fd, .published_port = published_port};
    unchecked_count++;
    slots_take();
    if (gateway_thread_start(NULL, run_client_thread, accepted))
        return true;
    unchecked_count--;
    slots_give_back();
    free(accepted);
    return false;
}

static void watch(void *context);

static void pause_accepting(Socket *listener) {
    loop_unwatch(listener->fd, POLLIN);
    loop_after(ACCEPT_PAUSE_MS, watch, listener);
}

// At the limit, new connections stay in the kernel's queue for a moment, since slots may be about to come free.
static bool should_wait_for_slot(void) {
    if (slots_have_room()) {
        full_since = 0;
        return false;
    }
    if (full_since == 0)
        full_since = clock_now_ms();
    return clock_now_ms() < full_since + SLOT_WAIT_MS;
}

static void report_limit(void) {
    static int64_t next_report;
    if (clock_now_ms() < next_report)
        return;
    next_report = clock_now_ms() + LIMIT_REPORT_MS;
    // The connection has not been read, so its host is unknown.
    channel_report_denial(&(Denial){.endpoint = &(Endpoint){.host = "(any host)"}}, SLOTS_LIMIT_TEXT);
}

static void accept_one(void *context) {
    Socket *listener = context;
    if (should_wait_for_slot()) {
        pause_accepting(listener);
        return;
    }
    int fd = socket_accept(listener->fd);
    if (fd < 0) {
        // With no descriptor to spare, say, the listener stays readable, and the loop would spin.
        if (errno != EAGAIN && errno != ECONNABORTED)
            pause_accepting(listener);
        return;
    }
    if (!start_client_thread(fd, listener->published_port)) {
        report_limit();
        // The main thread must never wait for a client.
        send(fd, TOO_MANY, sizeof TOO_MANY - 1, MSG_DONTWAIT);
        close(fd);
    }
}

static void watch(void *context) {
    const Socket *listener = context;
    loop_watch(listener->fd, POLLIN, accept_one, context);
}

static void start_accepting(int fd, uint16_t published_port) {
    Socket *listener = memory_allocate(1, sizeof *listener);
    *listener = (Socket){.fd = fd, .published_port = published_port};
    pump_tune_listener(fd);
    watch(listener);
}

bool listener_add(int fd, Error *error) {
    int type = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) != 0)
        return error_errno(error, "cannot listen");
    if (type == SOCK_DGRAM) {
        if (!resolver_start(fd))
            return error_set(error, "cannot start the resolver");
        return true;
    }
    if (first_listener < 0)
        first_listener = fd;
    start_accepting(fd, 0);
    return true;
}

static bool explain_unpublished(uint16_t port, Error *error) {
    const char *advice = errno == EACCES ? "choose one above 1023" : "stop what listens there, or choose another";
    return error_errno(error, "cannot publish port %u (%s)", port, advice);
}

bool listener_publish(uint16_t port, Error *error) {
    AUTO_CLOSE int v4 = tcp_listen(&tcp_loopbacks[0], port, SOCK_STREAM);
    if (v4 < 0)
        return explain_unpublished(port, error);
    int v6 = tcp_listen(&tcp_loopbacks[1], port, SOCK_STREAM);
    // A host may lack IPv6. But if another program has the port there, "localhost" would lead to either.
    if (v6 < 0 && errno == EADDRINUSE)
        return explain_unpublished(port, error);
    start_accepting(descriptor_take(&v4), port);
    if (v6 >= 0)
        start_accepting(v6, port);
    return true;
}

// A command can fail on a connection and end the session before that connection's thread has said why.
static bool may_have_more_to_report(void) {
    return unchecked_count > 0 || inspect_awaits_a_first_request();
}

void listener_finish(void) {
    for (int i = 0; i < SLOTS_LIMIT; i++) {
        AUTO_CLOSE int fd = socket_accept(first_listener);
        if (fd < 0)
            break;
        proxy_precheck(&(Client){.fd = fd}, &(Error){0});
    }
    for (int waited_ms = 0; may_have_more_to_report() && waited_ms < LAST_REPORTS_TIMEOUT_MS; waited_ms++)
        clock_sleep_ms(1);
}
