#include "helper/recorder/connections.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "helper/recorder/pollset.h"
#include "helper/recorder/requests.h"
#include "lib/audit/fields.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/platform.h"
#include "lib/proto/wire_stream.h"

enum {
    READ_BYTES = 16 << 10,
    LONGEST_CALLER_MESSAGE = 2 * AUDIT_LONGEST_FIELDS,
    CATCH_UP_TURNS = 32,
    LINGER_MS = 1000
};

static Connection *links;
static int listening = -1;

// Reads once, so that every link gets its turn. False if there was nothing to read.
static bool take_input(Connection *link) {
    ssize_t count = read(link->fd, buffer_reserve(&link->input, READ_BYTES), READ_BYTES);
    link->done |= count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
    buffer_commit(&link->input, count > 0 ? (size_t)count : 0);
    while (!link->done) {
        AUTO_MESSAGE Message request = {0};
        if (!wire_take_frame(&link->input, link->role == LINK_SERVICE ? WIRE_MAX_BYTES : LONGEST_CALLER_MESSAGE,
                             &request))
            break;
        if (request.malformed)
            link->done = true;
        else
            requests_dispatch(link, &request);
    }
    return count > 0 && !link->done;
}

void connections_catch_up(void) {
    for (Connection *link = links; link; link = link->next)
        for (int turn = 0; link->caller && link->role == LINK_SERVICE && turn < CATCH_UP_TURNS; turn++)
            if (link->done || !take_input(link))
                break;
}

static void leave_if_idle(void *context) {
    if (!links && !descriptor_wait(listening, POLLIN, 0))
        loop_stop();
}

static void close_link(Connection *link) {
    requests_end(link);
    Connection **place = &links;
    while (*place != link)
        place = &(*place)->next;
    *place = link->next;
    pollset_remove(link->fd);
    descriptor_close(&link->fd);
    buffer_free(&link->input);
    memory_release(&link);
    if (!links)
        loop_after(LINGER_MS, leave_if_idle, NULL);
}

static void hear(void *context) {
    Connection *link = context;
    if (!link->done)
        take_input(link);
    if (link->done)
        close_link(link);
}

static void accept_link(void *context) {
    AUTO_CLOSE int fd = socket_accept(listening);
    uid_t peer = 1;
    if (fd < 0 && errno != EAGAIN)
        clock_sleep_ms(10);
    if (fd < 0 || !platform_peer_uid(fd, &peer) || peer != 0 || !descriptor_set_nonblocking(fd))
        return;
    Connection *link = memory_allocate(1, sizeof *link);
    *link = (Connection){.fd = descriptor_take(&fd), .next = links};
    links = link;
    if (!pollset_add(link->fd, hear, link))
        close_link(link);
}

void connections_serve(int listener) {
    listening = listener;
    loop_watch(listener, POLLIN, accept_link, NULL);
    loop_after(LINGER_MS, leave_if_idle, NULL);
}

void connections_close_all(void) {
    descriptor_close(&listening);
    // On macOS, shutdown throws away what has not been read.
    connections_catch_up();
    // From here a supervisor's write fails, and it turns to the next recorder. Its session has not ended.
    for (Connection *link = links; link; link = link->next) {
        shutdown(link->fd, SHUT_RD);
        link->running = false;
    }
    connections_catch_up();
    while (links)
        close_link(links);
    author_settle_callers();
}
