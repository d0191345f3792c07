#include "helper/gateway/server_side.h"

#include <sys/time.h>

#include "helper/gateway/deadline.h"
#include "helper/gateway/pump.h"
#include "helper/gateway/slots.h"
#include "helper/gateway/thread.h"
#include "lib/base/descriptor.h"
#include "lib/base/tcp.h"

static bool leads_to_a_host(const ServerSide *server) {
    return server->log.endpoint.host[0] != '\0';
}

static PumpState pass_replies(ServerSide *server) {
    if (deadline_length_ms() > 0 && leads_to_a_host(server))
        return deadline_pass_replies(server);
    Pump pump = {.from = server->fd, .to = server->client->fd, .left = PUMP_ALL, .moved = &server->log.received};
    // A limit on the read itself costs a busy connection nothing, as a poll before each read would.
    struct timeval silence = {.tv_sec = SLOTS_SILENCE_MS / 1000};
    setsockopt(server->fd, SOL_SOCKET, SO_RCVTIMEO, &silence, sizeof silence);
    for (;;) {
        PumpState state = pump_run(&pump);
        if (state != PUMP_SILENT || slots_is_abandoned(server->client))
            return state;
    }
}

// It never closes a socket. The client's thread does, after joining this one, so no descriptor's number is reused
// while either thread still holds it.
static void *run_reply_thread(void *context) {
    ServerSide *server = context;
    PumpState state = pass_replies(server);
    if (server->keeps_client)
        return NULL;
    int client_fd = server->client->fd;
    if (state == PUMP_END) {
        shutdown(client_fd, SHUT_WR);
        return NULL;
    }
    // The client must not take a reply that was cut short for a whole one.
    tcp_reset_on_close(client_fd);
    // These wake the client's thread, whether it is reading from the client or writing to the server.
    shutdown(client_fd, SHUT_RD);
    shutdown(server->fd, SHUT_RDWR);
    return NULL;
}

bool server_side_adopt(ServerSide *server, int fd) {
    server->fd = fd;
    server->keeps_client = false;
    if (!gateway_thread_start(&server->reply_thread, run_reply_thread, server)) {
        descriptor_close(&server->fd);
        return false;
    }
    return true;
}

bool server_side_open(ServerSide *server, const OutboundRequest *request, const char *greeting, Error *error) {
    int fd = outbound_connect(request, error);
    if (fd < 0)
        return false;
    server->proxy = request->plain_http ? upstream_proxy_for(&request->endpoint, true) : NULL;
    server->log = (ConnectionLog){.endpoint = request->endpoint};
    connection_log_begin(&server->log);
    // Before the reply thread starts, or a server that speaks first could get ahead of the greeting.
    if (greeting)
        client_send_text(server->client, greeting);
    if (!server_side_adopt(server, fd)) {
        connection_log_end(&server->log);
        return http_error(error, 503, "the gateway cannot start a thread");
    }
    return true;
}

bool server_side_send(ServerSide *server, const void *bytes, size_t size) {
    server->log.sent += size;
    return descriptor_write_all(server->fd, bytes, size);
}

bool server_side_pass(ServerSide *server, uint64_t size) {
    Buffer *pending = &server->client->pending;
    size_t already_read = pending->length < size ? pending->length : (size_t)size;
    if (!server_side_send(server, pending->data, already_read))
        return false;
    buffer_consume(pending, already_read);
    Pump pump = {.from = server->client->fd, .to = server->fd, .left = size - already_read, .moved = &server->log.sent};
    PumpState state = pump_run(&pump);
    // The client has gone, so no reply is worth waiting for.
    if (state == PUMP_READ_FAILED)
        shutdown(server->fd, SHUT_RDWR);
    return state == PUMP_GOING;
}

// `how` is shutdown's. With SHUT_RDWR the reply thread stops reading at once.
static void close_server_side(ServerSide *server, int how) {
    if (server->fd < 0)
        return;
    shutdown(server->fd, how);
    pthread_join(server->reply_thread, NULL);
    descriptor_close(&server->fd);
    if (leads_to_a_host(server))
        connection_log_end(&server->log);
}

void server_side_finish(ServerSide *server) {
    close_server_side(server, SHUT_WR);
}

void server_side_drain(ServerSide *server) {
    server->keeps_client = true;
    close_server_side(server, SHUT_WR);
}

void server_side_drop(ServerSide *server) {
    server->keeps_client = true;
    close_server_side(server, SHUT_RDWR);
}
