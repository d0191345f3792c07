// A running session: what the caller and the guest send while it runs, and how it is stopped and ended.
#include <signal.h>

#include "helper/supervisor/audit.h"
#include "helper/supervisor/confinement.h"
#include "helper/supervisor/gateway.h"
#include "helper/supervisor/gateway_channel.h"
#include "helper/supervisor/inside.h"
#include "helper/supervisor/limits.h"
#include "helper/supervisor/meter.h"
#include "helper/supervisor/mounts.h"
#include "helper/supervisor/secret_commands.h"
#include "helper/supervisor/session_policy.h"
#include "helper/supervisor/supervisor.h"
#include "helper/supervisor/trust.h"
#include "helper/supervisor/view.h"
#include "helper/supervisor/workflow.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/status.h"

enum {
    DEFAULT_GRACE_MS = 5000,
    GUEST_TIMEOUT_MS = 60000, // after it has killed all else the guest repairs ACLs, which is slow in a large tree
};

static json_t *usage; // as the guest measured it

void session_release(bool by_force) {
    AUTO_MESSAGE Message request = {.type = MONITOR_SESSION_END};
    AUTO_MESSAGE Message reply = {0};
    wire_put_number(&request, by_force || !confinement_ends_with_guest);
    supervisor_ask_root(&request, &reply, &(Error){0});
}

bool session_is_ending(void) {
    return supervisor.outcome.reason != EXIT_REASON_EXITED;
}

// The first reason stands.
static void set_exit_reason(ExitReason reason) {
    if (!session_is_ending())
        supervisor.outcome.reason = reason;
}

static int choose_exit_status(int command_status, bool by_force) {
    ExitReason reason = supervisor.outcome.reason;
    if (exit_reasons[reason].is_clock)
        return STATUS_TIMED_OUT;
    if (by_force && reason == EXIT_REASON_FAILED)
        return STATUS_REFUSED;
    return command_status;
}

// The caller is told last, so that by the time the CLI exits the sandbox is gone and the end is recorded.
static void end_session(int command_status, bool by_force) {
    gateway_close();
    session_release(by_force);
    usage = limits_finish(usage);
    workflow_finish(command_status);
    Outcome *outcome = &supervisor.outcome;
    outcome->status = choose_exit_status(command_status, by_force);
    audit_end_session(outcome->status, exit_reasons[outcome->reason].reason, usage);
    AUTO_MESSAGE Message event = {.type = EVENT_ENDED};
    outcome_put(&event, outcome);
    supervisor_tell(&event);
    loop_stop();
}

static void give_up_on_guest(void *context) {
    set_exit_reason(EXIT_REASON_FAILED);
    end_session(STATUS_SIGNAL_BASE + SIGKILL, true);
}

// Only the guest can signal the session's processes, which belong to another account than the supervisor's.
static void send_signal(unsigned type, int signal) {
    AUTO_MESSAGE Message message = {.type = type};
    wire_put_number(&message, (uint64_t)signal);
    wire_send(supervisor.guest, &message, &(Error){0});
}

static void kill_all(void *context) {
    send_signal(GUEST_SIGNAL_ALL, SIGKILL);
    loop_after(GUEST_TIMEOUT_MS, give_up_on_guest, NULL);
}

void session_kill(ExitReason reason) {
    set_exit_reason(reason);
    kill_all(NULL);
}

void session_stop(ExitReason reason) {
    if (session_is_ending())
        return;
    set_exit_reason(reason);
    send_signal(GUEST_SIGNAL_ALL, SIGTERM);
    const Setting *grace = &supervisor.policy.limits.grace;
    loop_after(grace->present ? (int64_t)grace->number : DEFAULT_GRACE_MS, kill_all, NULL);
}

static bool take_exit(Message *report, Message *reply, Error *error) {
    int status = (int)wire_get_number(report, 255);
    json_int_t cpu_ms = (json_int_t)wire_get_number(report, INT64_MAX);
    json_int_t peak_memory = (json_int_t)wire_get_number(report, INT64_MAX);
    if (!wire_finish(report, error))
        return false;
    usage = json_pack("{sI sI}", "cpu_ms", cpu_ms, "peak_memory", peak_memory);
    end_session(status, false);
    return true;
}

static bool take_notice(Message *report, Message *reply, Error *error) {
    const char *text = wire_get_text(report);
    if (!wire_finish(report, error))
        return false;
    supervisor_notice("%s", text);
    return true;
}

static bool take_listener(Message *report, Message *reply, Error *error) {
    AUTO_CLOSE int listener = wire_take_descriptor(report);
    if (!wire_finish(report, error))
        return false;
    inside_serve(descriptor_take(&listener));
    return true;
}

// What it is for stays masked, so the session can go on without it.
static bool take_stand_in(Message *report, Message *reply, Error *error) {
    if (!mounts_take_stand_in(report, reply, error))
        supervisor_notice("a stand-in cannot be mounted, so its file stays closed: %s", error->message);
    return true;
}

void session_tell_missing(const char *path) {
    AUTO_MESSAGE Message event = {.type = EVENT_MISSING};
    wire_put_text(&event, path);
    supervisor_tell(&event);
}

static bool take_missing(Message *report, Message *reply, Error *error) {
    const char *path = wire_get_text(report);
    if (!wire_finish(report, error))
        return false;
    session_tell_missing(path);
    return true;
}

static const HandlerEntry guest_handlers[] = {
    {GUEST_EXITED, take_exit},
    {GUEST_NOTICE, take_notice},
    {GUEST_PROGRAM, audit_take_program},
    {GUEST_LIMIT, limits_take_report},
    {GUEST_USAGE, meter_take_report},
    {GUEST_MOUNT, take_stand_in},
    {GUEST_AUTHORITY, trust_take_request},
    {GUEST_MISSING, take_missing},
    {GUEST_LISTENING, take_listener},
    {GUEST_CONNECTION, gateway_channel_take_guests_answer},
    {0},
};

static void read_from_guest(void *context) {
    if (!dispatch_message(supervisor.guest, guest_handlers, &(Error){0}))
        give_up_on_guest(NULL);
}

static void fail_session(const char *cause) {
    supervisor_notice("%s", cause);
    session_kill(EXIT_REASON_FAILED);
}

static bool take_signal(Message *message, Message *reply, Error *error) {
    int signal = (int)wire_get_number(message, NSIG - 1);
    if (!wire_finish(message, error))
        return false;
    send_signal(GUEST_SIGNAL, signal);
    return true;
}

static bool add_masks(Message *message, Error *error) {
    AUTO_MASKS Masks masks = {0};
    masks_get(message, &masks);
    if (!wire_finish(message, error))
        return false;
    view_move_masks(&masks);
    AUTO_MESSAGE Message request = {.type = MONITOR_SESSION_MASK};
    AUTO_MESSAGE Message reply = {0};
    masks_put(&request, &masks);
    return supervisor_ask_root(&request, &reply, error);
}

// A session must not go on with a file exposed that its policy hides or protects. The connection stays, so that the
// caller learns why the session ended.
static bool take_masks(Message *message, Message *reply, Error *error) {
    if (!add_masks(message, error))
        fail_session(error->message);
    return true;
}

static bool take_failure(Message *message, Message *reply, Error *error) {
    fail_session(wire_get_text(message));
    return true;
}

static const HandlerEntry caller_handlers[] = {
    {CALLER_SIGNAL, take_signal},
    {CALLER_MASK, take_masks},
    {CALLER_FAIL, take_failure},
    {CALLER_SECRET_VALUE, secret_commands_take_value},
    {0},
};

// A session does not outlive its CLI.
static void read_from_caller(void *context) {
    if (dispatch_message(supervisor.caller, caller_handlers, &(Error){0}))
        return;
    loop_unwatch(supervisor.caller, POLLIN);
    descriptor_close(&supervisor.caller);
    session_kill(EXIT_REASON_STOPPED);
}

void session_supervise(void) {
    session_policy_warn();
    for (size_t i = 0; i < supervisor.early_notices.count; i++)
        supervisor_notice("%s", supervisor.early_notices.items[i]);
    // This takes the place of the watch in requests.c, so no further request is served.
    loop_watch(supervisor.caller, POLLIN, read_from_caller, NULL);
    loop_watch(supervisor.guest, POLLIN, read_from_guest, NULL);
    limits_watch();
    workflow_watch();
}
