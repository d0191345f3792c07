// The session's bridge to the iOS Simulator. It is a process of its own, which the first call starts.
#include "cli/fs/programs.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/process.h"

bool session_name_simulator(Session *session, Error *error) {
    const Setting *simulator = &session->loaded.policy.simulator;
    if (simulator->number)
        output_notice("this session can use the iOS Simulator. An app there runs as you, outside the sandbox, so each "
                      "install asks first");
    else if (simulator->layer.kind == LAYER_CEILING)
        output_notice("the administrator's ceiling has \"simulator\": false, so `xcrun simctl` will not work");
    return true;
}

static bool start_bridge(Session *session, Error *error) {
    int ends[2];
    if (!descriptor_socket_pair(ends))
        return error_errno(error, "cannot make a socket");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    const char *const words[] = {"sandvault", "simctl-bridge", session->service.id, NULL};
    Spawn spawn = spawn_new(words);
    for (int fd = 0; fd < SPAWN_CHANNEL; fd++)
        spawn.fds[fd] = SPAWN_NULL;
    spawn.fds[SPAWN_CHANNEL] = theirs;
    spawn.new_session = true;
    pid_t pid = program_start_self(&spawn, error);
    if (pid < 0)
        return false;
    session->simulator = (SimulatorBridge){.pid = pid, .channel = descriptor_take(&ours)};
    return true;
}

static bool pass_call(Session *session, const Message *event, Error *error) {
    if (!session->simulator.pid && !start_bridge(session, error))
        return false;
    return wire_send(session->simulator.channel, event, error);
}

void session_pass_simctl(Session *session, Message *event) {
    Error error;
    if (pass_call(session, event, &error))
        return;
    error_wrap(&error, "cannot reach the simulator");
    relay_notice(&session->relay, error.message);
}

// It waits, so that the next session finds the devices as this one leaves them.
bool session_end_simulator(Session *session, Error *error) {
    if (!session->simulator.pid)
        return true;
    descriptor_close(&session->simulator.channel);
    process_wait(session->simulator.pid);
    session->simulator.pid = 0;
    return true;
}
