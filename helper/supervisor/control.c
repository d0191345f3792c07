// The session's control socket, for commands such as `stop` and `approve`. Only root can reach it, and root connects
// nobody but the session's own caller, so a request here needs no further check of who sent it.
#include "helper/supervisor/approvals.h"
#include "helper/supervisor/audit.h"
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

// The guest answers the caller directly, so the supervisor never waits for it.
static bool ask_for_open_files(Message *request, Message *reply, Error *error) {
    if (!wire_finish(request, error))
        return false;
    int ends[2];
    if (!descriptor_socket_pair(ends))
        return error_errno(error, "cannot make a socket");
    AUTO_CLOSE int callers = ends[0], guests = ends[1];
    AUTO_MESSAGE Message question = {.type = GUEST_OPEN_FILES};
    wire_put_descriptor(&question, guests);
    wire_put_descriptor(reply, callers);
    return wire_send(supervisor.guest, &question, error);
}

// The guest serves the caller directly here too. So the output passes no limit and no recording, and a session that
// must have either takes no further command.
static bool start_further_command(Message *request, Message *reply, Error *error) {
    AUTO_LAUNCH Launch launch = {0};
    launch_get(request, &launch);
    if (!wire_finish(request, error))
        return false;
    if (supervisor.policy.audit.terminal.number || supervisor.policy.limits.output.present)
        return error_set(error, "the session's output is recorded or limited, and that of `exec` would not be; start "
                                "another session instead");
    if (session_is_ending())
        return error_set(error, "the session is ending");
    int ends[2];
    if (!descriptor_socket_pair(ends))
        return error_errno(error, "cannot make a socket");
    AUTO_CLOSE int callers = ends[0], guests = ends[1];
    audit_record(AUDIT_SESSION_EXEC, json_pack("{s:o}", "command", json_from_list(&launch.command)));
    AUTO_MESSAGE Message order = {.type = GUEST_EXEC};
    wire_put_descriptor(&order, guests);
    launch_put(&order, &launch);
    wire_put_descriptor(reply, callers);
    return wire_send(supervisor.guest, &order, error);
}

static const HandlerEntry control_handlers[] = {
    {CONTROL_STOP, stop},
    {CONTROL_RENEW, limits_renew_lease},
    {CONTROL_WORKFLOW_PLACE, workflow_tell_place},
    {CONTROL_WORKFLOW_ADMIT, workflow_admit},
    {CONTROL_APPROVALS, approvals_list},
    {CONTROL_ANSWER, approvals_answer},
    {CONTROL_OPEN_FILES, ask_for_open_files},
    {CONTROL_EXEC, start_further_command},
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
