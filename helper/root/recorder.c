#include "helper/root/recorder.h"

#include <unistd.h>

#include "helper/root/program.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/lock.h"
#include "lib/proto/root_protocol.h"

// Root makes the listening socket, which the umask leaves for root alone to connect to, and gives it to the recorder.
static bool start_recorder(Error *error) {
    unlink(LAYOUT_RECORDER_SOCKET);
    AUTO_CLOSE int channel = program_open_service("sandvault-recorder", RECORDER_ACCOUNT, error);
    if (channel < 0)
        return false;
    AUTO_CLOSE int listener = socket_listen(LAYOUT_RECORDER_SOCKET);
    if (listener < 0)
        return error_errno(error, "cannot listen at %s", LAYOUT_RECORDER_SOCKET);
    AUTO_MESSAGE Message handover = {.type = WIRE_OK};
    AUTO_MESSAGE Message ready = {0};
    wire_put_descriptor(&handover, listener);
    return wire_call(channel, &handover, &ready, error);
}

int recorder_reach(Error *error) {
    int connection = socket_connect(LAYOUT_RECORDER_SOCKET);
    if (connection >= 0)
        return connection;
    // Several monitors may find it missing at once. They take turns, by a lock on any folder that all agree on, and
    // each looks again when its turn comes.
    AUTO_CLOSE int lock = lock_open(AT_FDCWD, LAYOUT_SESSIONS, O_RDONLY, LOCK_EX, error);
    if (lock < 0)
        return -1;
    connection = socket_connect(LAYOUT_RECORDER_SOCKET);
    if (connection >= 0)
        return connection;
    if (!start_recorder(error))
        return -1;
    connection = socket_connect(LAYOUT_RECORDER_SOCKET);
    if (connection < 0)
        error_errno(error, "cannot connect to %s", LAYOUT_RECORDER_SOCKET);
    return connection;
}

// An auditor may read everyone's records.
static bool is_auditor(uid_t uid) {
    const struct passwd *user = getpwuid(uid);
    return user && (uid == 0 || account_in_group(user, AUDITORS_GROUP));
}

int recorder_connect(const Monitor *monitor, bool for_supervisor, const char *refusal, Error *error) {
    AUTO_MESSAGE Message hello = {.type = RECORDER_HELLO};
    wire_put_number(&hello, for_supervisor);
    wire_put_number(&hello, !for_supervisor && is_auditor(monitor->caller));
    wire_put_number(&hello, monitor->caller);
    wire_put_text(&hello, monitor->caller_name);
    wire_put_text(&hello, monitor->id);
    wire_put_text(&hello, refusal);
    AUTO_CLOSE int connection = recorder_reach(error);
    if (connection < 0)
        return -1;
    if (!wire_send(connection, &hello, error))
        return -1;
    return descriptor_take(&connection);
}

// A further connection: for the CLI, to read the log or report to it, or for the supervisor, whose first one has died.
// The supervisor says which. Either way the recorder is told the caller's name by root.
bool handle_recorder_connect(Monitor *monitor, Message *request, Message *reply, Error *error) {
    bool for_supervisor = wire_get_number(request, 1);
    if (!wire_finish(request, error))
        return false;
    AUTO_CLOSE int connection = recorder_connect(monitor, for_supervisor, "", error);
    if (connection < 0)
        return false;
    wire_put_descriptor(reply, connection);
    return true;
}
