// The session's control socket, for commands such as `stop` and `approve`. Only root can reach it, and root connects
// nobody but the session's own caller, so a request here needs no further check of who sent it.
#include "helper/supervisor/approvals.h"
#include "helper/supervisor/limits.h"
#include "helper/supervisor/supervisor.h"
#include "helper/supervisor/workflow.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"

enum { MAX_CONNECTIONS = 64 };

static int connections[MAX_CONNECTIONS]; // -1 in a free slot
static int listening = -1;

static bool stop(Message *request, Message *reply, Error *error) {
    if (!wire_finish(request, error))
        return false;
    session_stop(EXIT_REASON_STOPPED);
    return true;
}

static const HandlerEntry control_handlers[] = {
    {CONTROL_STOP, stop},
    {CONTROL_RENEW, limits_renew_lease},
    {CONTROL_WORKFLOW_PLACE, workflow_tell_place},
    {CONTROL_WORKFLOW_ADMIT, workflow_admit},
    {CONTROL_APPROVALS, approvals_list},
    {CONTROL_ANSWER, approvals_answer},
    {0},
};

static void serve_connection(void *context) {
    int *connection = context;
    if (dispatch_request(*connection, control_handlers))
        return;
    loop_unwatch(*connection, POLLIN);
    descriptor_close(connection);
}

// One that finds no free slot is closed.
static void accept_connection(void *context) {
    AUTO_CLOSE int fd = socket_accept(listening);
    if (fd < 0)
        return;
    for (size_t i = 0; i < MAX_CONNECTIONS; i++) {
        if (connections[i] < 0) {
            connections[i] = descriptor_take(&fd);
            loop_watch(connections[i], POLLIN, serve_connection, &connections[i]);
            return;
        }
    }
}

void control_serve(int listener) {
    listening = listener;
    for (size_t i = 0; i < MAX_CONNECTIONS; i++)
        connections[i] = -1;
    loop_watch(listener, POLLIN, accept_connection, NULL);
}
