#include "helper/gateway/slots.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"

// macOS has its own name for the first, and reports the second as POLLHUP.
#ifndef TCP_KEEPIDLE
#define TCP_KEEPIDLE TCP_KEEPALIVE
#endif
#ifndef POLLRDHUP
#define POLLRDHUP 0
#endif

enum { CROWDED = SLOTS_LIMIT / 4, PROBE_SECONDS = 15 };

static atomic_int taken;

bool slots_have_room(void) {
    return taken < SLOTS_LIMIT;
}

void slots_take(void) {
    taken++;
}

void slots_give_back(void) {
    taken--;
}

void slots_probe(const Client *client) {
    int seconds = PROBE_SECONDS;
    setsockopt(client->fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
}

// As after a reset, with which the client's kernel answers a probe once it has forgotten the connection.
static bool is_disconnected(const Client *client) {
    struct sockaddr_storage peer;
    return getpeername(client->fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) != 0;
}

// This holds even while some of what it sent is unread.
static bool has_finished_sending(const Client *client) {
    struct pollfd watched = {.fd = client->fd, .events = POLLIN | POLLRDHUP};
    if (poll(&watched, 1, 0) <= 0)
        return false;
    return watched.revents & (POLLHUP | POLLRDHUP);
}

bool slots_is_abandoned(const Client *client) {
    if (!client)
        return false;
    if (is_disconnected(client))
        return true;
    return taken > CROWDED && has_finished_sending(client);
}

bool slots_await_server(const Client *client, int server, int64_t deadline) {
    while (clock_now_ms() + SLOTS_SILENCE_MS < deadline) {
        if (descriptor_wait(server, POLLIN, clock_now_ms() + SLOTS_SILENCE_MS))
            return true;
        if (slots_is_abandoned(client))
            return false;
    }
    return descriptor_wait(server, POLLIN, deadline);
}
