#include "helper/gateway/server_side.h"

#include "helper/gateway/deadline.h"
#include "helper/gateway/pump.h"
#include "helper/gateway/worker.h"
#include "lib/base/descriptor.h"
#include "lib/base/tcp.h"

static void *pass_back(void *context) {
    Uplink *uplink = context;
    int peer = uplink->peer->fd;
    bool has_deadline = deadline_length_ms() && uplink->visit.endpoint.host[0];
    PumpState state = has_deadline ? deadline_pass_back(uplink)
                                   : pump_run(&(Pump){uplink->fd, peer, PUMP_ALL, &uplink->visit.received});
    if (uplink->keeps_peer)
        return NULL;
    if (state == PUMP_END) {
        shutdown(peer, SHUT_WR);
        return NULL;
    }
    // These wake the other thread, wherever it waits.
    tcp_reset_on_close(peer);
    shutdown(peer, SHUT_RD);
    shutdown(uplink->fd, SHUT_RDWR);
    return NULL;
}

bool uplink_adopt(Uplink *uplink, int fd) {
    uplink->fd = fd;
    uplink->keeps_peer = false;
    if (!worker_start(&uplink->thread, pass_back, uplink))
        descriptor_close(&uplink->fd);
    return uplink->fd >= 0;
}

bool uplink_open(Uplink *uplink, const DialRequest *request, const char *greeting, Error *error) {
    int fd = dial(request, error);
    if (fd < 0)
        return false;
    uplink->proxy = request->plain_http ? company_proxy_for(&request->endpoint, true) : NULL;
    uplink->visit = (Visit){.endpoint = request->endpoint};
    visit_begin(&uplink->visit);
    if (greeting)
        peer_send_text(uplink->peer, greeting);
    if (uplink_adopt(uplink, fd))
        return true;
    visit_end(&uplink->visit);
    return http_error(error, 503, "the gateway cannot start a thread");
}

bool uplink_send(Uplink *uplink, const void *bytes, size_t size) {
    uplink->visit.sent += size;
    return descriptor_write_all(uplink->fd, bytes, size);
}

bool uplink_pass(Uplink *uplink, uint64_t size) {
    Buffer *pending = &uplink->peer->pending;
    size_t early = pending->length < size ? pending->length : (size_t)size;
    if (!uplink_send(uplink, pending->data, early))
        return false;
    buffer_consume(pending, early);
    PumpState state = pump_run(&(Pump){uplink->peer->fd, uplink->fd, size - early, &uplink->visit.sent});
    if (state == PUMP_READ_FAILED)
        shutdown(uplink->fd, SHUT_RDWR);
    return state == PUMP_GOING;
}

static void end(Uplink *uplink, int how) {
    if (uplink->fd < 0)
        return;
    shutdown(uplink->fd, how);
    pthread_join(uplink->thread, NULL);
    descriptor_close(&uplink->fd);
    if (uplink->visit.endpoint.host[0])
        visit_end(&uplink->visit);
}

void uplink_finish(Uplink *uplink) {
    end(uplink, SHUT_WR);
}

void uplink_drop(Uplink *uplink, bool patient) {
    uplink->keeps_peer = true;
    end(uplink, patient ? SHUT_WR : SHUT_RDWR);
}
