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
    MAX_CALLER_MESSAGE = 2 * AUDIT_LONGEST_FIELDS,
    CATCH_UP_TURNS = 32,
    LINGER_MS = 1000, // how long the recorder stays after its last connection
};

static Connection *connections;
static int listening = -1;

static void dispatch_frames(Connection *connection) {
    while (!connection->done) {
        // The first frame decides the role, so this is looked up for each.
        size_t limit = connection->role == ROLE_SUPERVISOR ? WIRE_MAX_BYTES : MAX_CALLER_MESSAGE;
        AUTO_MESSAGE Message request = {0};
        if (!wire_take_frame(&connection->input, limit, &request))
            return;
        if (request.malformed)
            connection->done = true;
        else
            requests_dispatch(connection, &request);
    }
}

// Reads only once, so that every connection gets its turn. Returns whether another read might bring more.
static bool take_input(Connection *connection) {
    if (connection->done)
        return false;
    ssize_t count = read(connection->fd, buffer_reserve(&connection->input, READ_BYTES), READ_BYTES);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (count <= 0) {
        connection->done = true;
        return false;
    }
    buffer_commit(&connection->input, (size_t)count);
    dispatch_frames(connection);
    return !connection->done;
}

void connections_catch_up(void) {
    for (Connection *connection = connections; connection; connection = connection->next) {
        bool is_supervisor = connection->caller && connection->role == ROLE_SUPERVISOR;
        if (!is_supervisor)
            continue;
        for (int turn = 0; turn < CATCH_UP_TURNS; turn++)
            if (!take_input(connection))
                break;
    }
}

static void leave_if_idle(void *context) {
    if (connections)
        return;
    bool is_someone_waiting = descriptor_wait(listening, POLLIN, 0);
    if (!is_someone_waiting)
        loop_stop();
}

static void close_connection(Connection *connection) {
    requests_end(connection);
    Connection **place = &connections;
    while (*place != connection)
        place = &(*place)->next;
    *place = connection->next;
    pollset_remove(connection->fd);
    descriptor_close(&connection->fd);
    buffer_free(&connection->input);
    memory_release(&connection);
    if (!connections)
        loop_after(LINGER_MS, leave_if_idle, NULL);
}

static void on_readable(void *context) {
    Connection *connection = context;
    take_input(connection);
    if (connection->done)
        close_connection(connection);
}

static void accept_connection(void *context) {
    AUTO_CLOSE int fd = socket_accept(listening);
    if (fd < 0) {
        // With no descriptor to spare, the listener stays readable and the loop would spin.
        if (errno != EAGAIN)
            clock_sleep_ms(10);
        return;
    }
    // The first message says who is at the other end, and only root is believed.
    uid_t peer = (uid_t)-1;
    if (!platform_peer_uid(fd, &peer))
        return;
    if (peer != 0)
        return;
    if (!descriptor_set_nonblocking(fd))
        return;
    Connection *connection = memory_allocate(1, sizeof *connection);
    *connection = (Connection){.fd = descriptor_take(&fd), .next = connections};
    connections = connection;
    if (!pollset_add(connection->fd, on_readable, connection))
        close_connection(connection);
}

void connections_serve(int listener) {
    listening = listener;
    loop_watch(listener, POLLIN, accept_connection, NULL);
    loop_after(LINGER_MS, leave_if_idle, NULL);
}

void connections_close_all(void) {
    descriptor_close(&listening);
    // Read first, because on macOS shutdown throws away what has not been read.
    connections_catch_up();
    // From here a supervisor's write fails, and it turns to the next recorder. Its session goes on, so no end is
    // recorded for it.
    for (Connection *connection = connections; connection; connection = connection->next) {
        shutdown(connection->fd, SHUT_RD);
        connection->running = false;
    }
    connections_catch_up();
    while (connections)
        close_connection(connections);
    event_source_summarise_callers();
}
