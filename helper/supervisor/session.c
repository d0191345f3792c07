// A running session: the caller's orders, the guest's reports, the clock, and the end.
#include <signal.h>

#include "helper/supervisor/audit.h"
#include "helper/supervisor/gateway.h"
#include "helper/supervisor/inside.h"
#include "helper/supervisor/limits.h"
#include "helper/supervisor/meter.h"
#include "helper/supervisor/session_policy.h"
#include "helper/supervisor/supervisor.h"
#include "helper/supervisor/view.h"
#include "helper/supervisor/workflow.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/status.h"

// Once all else is killed the guest still mends ACLs, which takes a while in a large tree.
enum { DEFAULT_GRACE_MS = 5000, GUEST_PATIENCE_MS = 60000 };

static json_t *usage; // as the guest measured it

void session_release(bool by_force) {
    AUTO_MESSAGE Message request = {.type = MONITOR_SESSION_END};
    AUTO_MESSAGE Message reply = {0};
    wire_put_number(&request, by_force || !walls_end_with_guest);
    supervisor_ask_root(&request, &reply, &(Error){0});
}

static void finish(int status, bool by_force) {
    gateway_close();
    session_release(by_force);
    usage = limits_settle(usage);
    workflow_settle(status);
    ExitReason ending = supervisor.outcome.reason;
    status = by_force && ending == EXIT_REASON_FAILED ? STATUS_REFUSED : status;
    supervisor.outcome.status = exit_reasons[ending].is_clock ? STATUS_TIMED_OUT : status;
    audit_end_session(supervisor.outcome.status, exit_reasons[ending].reason, usage);
    AUTO_MESSAGE Message event = {.type = EVENT_ENDED};
    outcome_put(&event, &supervisor.outcome);
    supervisor_tell(&event);
    loop_stop();
}

static void give_up_on_guest(void *context) {
    if (supervisor.outcome.reason == EXIT_REASON_EXITED)
        supervisor.outcome.reason = EXIT_REASON_FAILED;
    finish(STATUS_SIGNAL_BASE + SIGKILL, true);
}

static void send_signal(unsigned type, int signal) {
    AUTO_MESSAGE Message order = {.type = type};
    wire_put_number(&order, (uint64_t)signal);
    wire_send(supervisor.guest, &order, &(Error){0});
}

static void kill_all(void *context) {
    send_signal(GUEST_SIGNAL_ALL, SIGKILL);
    loop_after(GUEST_PATIENCE_MS, give_up_on_guest, NULL);
}

void session_kill(ExitReason ending) {
    if (supervisor.outcome.reason == EXIT_REASON_EXITED)
        supervisor.outcome.reason = ending;
    kill_all(NULL);
}

void session_stop(ExitReason ending) {
    if (supervisor.outcome.reason != EXIT_REASON_EXITED)
        return;
    supervisor.outcome.reason = ending;
    send_signal(GUEST_SIGNAL_ALL, SIGTERM);
    const Setting *grace = &supervisor.policy.limits.grace;
    loop_after(grace->present ? (int64_t)grace->number : DEFAULT_GRACE_MS, kill_all, NULL);
}

static bool take_exit(Message *report, Message *reply, Error *error) {
    int status = (int)wire_get_number(report, 255);
    json_int_t cpu_ms = (json_int_t)wire_get_number(report, INT64_MAX);
    usage = json_pack("{sI sI}", "cpu_ms", cpu_ms, "peak_memory", (json_int_t)wire_get_number(report, INT64_MAX));
    if (!wire_finish(report, error))
        return false;
    finish(status, false);
    return true;
}

static bool take_notice(Message *report, Message *reply, Error *error) {
    supervisor_notice("%s", wire_get_text(report));
    return wire_finish(report, error);
}

static bool take_listener(Message *report, Message *reply, Error *error) {
    inside_serve(wire_take_descriptor(report));
    return wire_finish(report, error);
}

static void hear_guest(void *context) {
    static const Dispatch handlers[] = {{GUEST_EXITED, take_exit},
                                        {GUEST_NOTICE, take_notice},
                                        {GUEST_PROGRAM, audit_take_program},
                                        {GUEST_LIMIT, limits_take_report},
                                        {GUEST_USAGE, meter_take_report},
                                        {GUEST_LISTENING, take_listener},
                                        {0}};
    if (!supervisor_dispatch(supervisor.guest, handlers, false, &(Error){0}))
        give_up_on_guest(NULL);
}

static bool order_signal(Message *order, Message *reply, Error *error) {
    int signal = (int)wire_get_number(order, NSIG - 1);
    if (!wire_finish(order, error))
        return false;
    send_signal(GUEST_SIGNAL, signal);
    return true;
}

static bool order_mask(Message *order, Message *reply, Error *error) {
    AUTO_MASKS Masks masks = {0};
    AUTO_MESSAGE Message request = {.type = MONITOR_SESSION_MASK};
    masks_get(order, &masks);
    view_move_masks(&masks);
    masks_put(&request, &masks);
    if (!wire_finish(order, error) || !supervisor_ask_root(&request, reply, error)) {
        supervisor_notice("%s", error->message);
        session_kill(EXIT_REASON_FAILED);
    }
    return true;
}

static bool order_failure(Message *order, Message *reply, Error *error) {
    supervisor_notice("%s", wire_get_text(order));
    session_kill(EXIT_REASON_FAILED);
    return true;
}

static void hear_caller(void *context) {
    static const Dispatch handlers[] = {
        {ORDER_SIGNAL, order_signal}, {ORDER_MASK, order_mask}, {ORDER_FAIL, order_failure}, {0}};
    if (supervisor_dispatch(supervisor.caller, handlers, false, &(Error){0}))
        return;
    loop_unwatch(supervisor.caller, POLLIN);
    descriptor_close(&supervisor.caller);
    session_kill(EXIT_REASON_STOPPED);
}

void session_supervise(void) {
    session_policy_warn();
    for (size_t i = 0; i < supervisor.early_notices.count; i++)
        supervisor_notice("%s", supervisor.early_notices.items[i]);
    loop_watch(supervisor.caller, POLLIN, hear_caller, NULL);
    loop_watch(supervisor.guest, POLLIN, hear_guest, NULL);
    limits_watch();
    workflow_watch();
}
