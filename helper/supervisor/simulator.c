#include "helper/supervisor/simulator.h"

#include "helper/supervisor/approvals.h"
#include "helper/supervisor/audit.h"
#include "helper/supervisor/rate.h"
#include "helper/supervisor/supervisor.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/proto/simctl_protocol.h"

enum { MAX_RUNNING = 8, MAX_PER_MINUTE = 120 };

// Each running call has a socket to the bridge. The context of each handler below is the address of our end.
static int running;

static void record_refusal(const char *reason) {
    audit_record(AUDIT_REFUSED, json_pack("{ss so}", "request", "simctl", "reason", json_from_text(reason)));
}

static void give_answer(bool approved, uint64_t lasts_ms, const char *reason, void *context) {
    const int *bridge = context;
    AUTO_MESSAGE Message reply = {0};
    Error refusal = {0};
    error_set(&refusal, "%s", reason);
    wire_reply(*bridge, &reply, approved ? NULL : &refusal);
}

static bool take_message(int *bridge) {
    AUTO_MESSAGE Message message = {0};
    if (!wire_receive(*bridge, &message, clock_now_ms(), &(Error){0}))
        return false;
    const char *text = wire_get_text(&message);
    if (!wire_finish(&message, &(Error){0}))
        return false;
    if (message.type == SIMCTL_ASK)
        approvals_ask(text, give_answer, bridge);
    if (message.type == SIMCTL_REFUSED)
        record_refusal(text);
    return true;
}

static void read_from_bridge(void *context) {
    if (take_message(context))
        return;
    AUTO_FREE int *bridge = context;
    approvals_cancel(bridge);
    loop_unwatch(*bridge, POLLIN);
    descriptor_close(bridge);
    running--;
}

static bool admit_call(Error *error) {
    static Rate rate;
    if (!supervisor.policy.simulator.number)
        return error_set(error, "this session cannot use the iOS Simulator; start one with --preset ios");
    if (!rate_admit(&rate, MAX_PER_MINUTE))
        return error_set(error, "the session is over the limit of %d calls of simctl a minute", MAX_PER_MINUTE);
    if (running == MAX_RUNNING)
        return error_set(error, "%d calls of simctl are running already, which is the limit", MAX_RUNNING);
    // Waiting for a CLI that does not read would hold up the session's timers.
    if (!descriptor_wait(supervisor.caller, POLLOUT, clock_now_ms()))
        return error_set(error, "too many calls of simctl are starting at once");
    return true;
}

bool simulator_pass_call(InsideCall *call, Message *request, Error *error) {
    AUTO_LIST StringList words = {0};
    wire_get_list(request, &words);
    if (!wire_finish(request, error))
        return false;
    audit_record(AUDIT_SIMULATOR_CALL, json_pack("{so}", "command", json_from_list(&words)));
    if (!admit_call(error)) {
        record_refusal(error->message);
        return false;
    }
    int ends[2];
    if (!descriptor_socket_pair(ends))
        return error_errno(error, "cannot take another call of simctl");
    int *bridge = memory_allocate(1, sizeof *bridge);
    *bridge = ends[0];
    loop_watch(*bridge, POLLIN, read_from_bridge, bridge);
    running++;
    AUTO_MESSAGE Message event = {.type = EVENT_SIMCTL};
    wire_put_list(&event, &words);
    wire_put_descriptor(&event, inside_connection(call));
    wire_put_descriptor(&event, ends[1]);
    descriptor_close(&ends[1]);
    inside_reply(call, NULL, NULL);
    supervisor_tell(&event);
    return true;
}
