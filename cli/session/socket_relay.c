// Carries connections from a socket inside to one of this machine. Only bytes cross: a descriptor that either side
// sends is dropped, since it would be a way around the walls.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/session/steps.h"
#include "cli/tty/pump.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"

enum { MAX_CONNECTIONS = 100 };

typedef struct Listener Listener;
struct Listener {
    char *path;
    int fd;
    Listener *next;
};

typedef struct {
    bool is_open;
    Pump outward, inward;
} Connection;

static Listener *listeners;
static Connection connections[MAX_CONNECTIONS];

void socket_relay_add(const char *path, int listener) {
    Listener *added = memory_allocate(1, sizeof *added);
    *added = (Listener){string_copy(path), listener, listeners};
    listeners = added;
}

// Never waits, since the loop has the guard to run too.
static int connect_at_once(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return -1;
    memcpy(address.sun_path, path, strlen(path));
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (fd < 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) != 0 || !descriptor_set_nonblocking(fd))
        return -1;
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) != 0)
        return -1;
    return descriptor_take(&fd);
}

// The path is followed anew each time, since a server that restarts makes a new socket. If an agent can write its
// folder, it may have put a link there, to any other socket of the caller's.
static int connect_to(const char *path) {
#ifdef O_PATH
    AUTO_CLOSE int target = agent_paths_open(path, O_PATH, &(Error){0});
    AUTO_FREE char *by_descriptor = string_format("/proc/self/fd/%d", target);
    return target < 0 ? -1 : connect_at_once(by_descriptor);
#else
    // macOS can connect only by a path. A socket in such a folder is one that the agent may try by itself.
    return agent_paths_writers(path, NULL) & WRITER_AGENT ? -1 : connect_at_once(path);
#endif
}

static void close_connection(void *context) {
    Connection *connection = context;
    Pump *const pumps[] = {&connection->outward, &connection->inward};
    for (size_t i = 0; i < COUNT_OF(pumps); i++) {
        pump_stop(pumps[i]);
        buffer_free(&pumps[i]->pending);
    }
    close(connection->outward.from);
    close(connection->inward.from);
    *connection = (Connection){0};
}

// One side may have finished sending and still wait for its answer.
static void on_end(Pump *pump) {
    Connection *connection = pump->context;
    shutdown(pump->to, SHUT_WR);
    if (pump->failure)
        shutdown(pump->from, SHUT_RD);
    if (!connection->outward.running && !connection->inward.running)
        loop_after(0, close_connection, connection);
}

// One that finds no free slot, or no server, is closed.
static void accept_connection(void *context) {
    const Listener *listener = context;
    AUTO_CLOSE int inside = socket_accept(listener->fd);
    Connection *connection = connections;
    while (connection < connections + MAX_CONNECTIONS && connection->is_open)
        connection++;
    if (inside < 0 || connection == connections + MAX_CONNECTIONS || !descriptor_set_nonblocking(inside))
        return;
    int outside = connect_to(listener->path);
    if (outside < 0)
        return;
    connection->is_open = true;
    connection->outward = (Pump){.from = inside, .to = outside, .on_end = on_end, .context = connection};
    connection->inward =
        (Pump){.from = outside, .to = descriptor_take(&inside), .on_end = on_end, .context = connection};
    pump_start(&connection->outward);
    pump_start(&connection->inward);
}

void socket_relay_start(void) {
    for (Listener *listener = listeners; listener; listener = listener->next)
        loop_watch(listener->fd, POLLIN, accept_connection, listener);
}

void socket_relay_stop(void) {
    for (size_t i = 0; i < MAX_CONNECTIONS && listeners; i++) {
        loop_cancel(close_connection, &connections[i]);
        if (connections[i].is_open)
            close_connection(&connections[i]);
    }
    while (listeners) {
        AUTO_FREE Listener *listener = listeners;
        listeners = listener->next;
        loop_unwatch(listener->fd, POLLIN);
        close(listener->fd);
        free(listener->path);
    }
}
