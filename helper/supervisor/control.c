// The session's control socket. Only root can reach it, and connects only the session's own caller.
#include "helper/supervisor/approvals.h"
#include "helper/supervisor/limits.h"
#include "helper/supervisor/supervisor.h"
#include "helper/supervisor/workflow.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"

static int connections[64];
static int listening = -1;

static bool stop(Message *request, Message *reply, Error *error) {
    if (!wire_finish(request, error))
        return false;
    session_stop(EXIT_REASON_STOPPED);
    return true;
}

static const Dispatch handlers[] = {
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
    if (supervisor_dispatch(*connection, handlers, true, &(Error){0}))
        return;
    loop_unwatch(*connection, POLLIN);
    descriptor_close(connection);
}

static void accept_connection(void *context) {
    AUTO_CLOSE int fd = socket_accept(listening);
    for (size_t i = 0; fd >= 0 && i < COUNT_OF(connections); i++) {
        if (connections[i] < 0) {
            connections[i] = descriptor_take(&fd);
            loop_watch(connections[i], POLLIN, serve_connection, &connections[i]);
        }
    }
}

void control_serve(int listener) {
    listening = listener;
    for (size_t i = 0; i < COUNT_OF(connections); i++)
        connections[i] = -1;
    loop_watch(listener, POLLIN, accept_connection, NULL);
}
