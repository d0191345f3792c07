#include "helper/supervisor/limits.h"

#include "helper/supervisor/meter.h"
#include "lib/base/loop.h"

enum {
    WATCH_MS = 100,
    SURVIVAL_MS = 1000,       // a session that a limit has ended is gone by then
    LEAST_MEMORY = 4 << 20,   // the guest alone needs some
    MOST_PROCESSES = 4 << 20, // as many as Linux can number
};

static ExitReason first_met;

bool limits_accept(Error *error) {
    const __typeof__(supervisor.policy.limits) *asked = &supervisor.policy.limits;
    uint64_t processes = asked->processes.number < MOST_PROCESSES ? asked->processes.number + 1 : MOST_PROCESSES;
    Limits limits = {{
        [LIMIT_MEMORY] = asked->memory.number,
        [LIMIT_PROCESSES] = asked->processes.present ? processes : 0,
        [LIMIT_CPUS] = asked->cpus.number,
        [LIMIT_CPU_TIME] = asked->cpu_time.number,
        [LIMIT_DISK] = asked->disk.number,
        [LIMIT_FILES] = asked->files.number,
    }};
    if (asked->memory.present && asked->memory.number < LEAST_MEMORY)
        return error_set(error, "limits.memory (%s) is too small to start anything; give at least 4M, with its unit",
                         asked->memory.layer.name);
    bool held = meter_complete(&limits, error);
    supervisor.plan.limits = supervisor.launch.limits = limits;
    return held;
}

static void note(ExitReason met, bool must_end) {
    if (must_end)
        session_kill(met);
    else if (met != EXIT_REASON_EXITED && first_met == EXIT_REASON_EXITED)
        first_met = met;
}

static void say_it_carries_on(void *context) {
    supervisor_notice("%s; it carries on", exit_reasons[first_met].explanation);
}

static void look(void *context) {
    const Limits *limits = &supervisor.plan.limits;
    Reading reading = meter_read(limits);
    uint64_t allowed_ms = limits->most[LIMIT_CPU_TIME];
    if (reading.met != EXIT_REASON_EXITED && first_met == EXIT_REASON_EXITED && !reading.over)
        loop_after(SURVIVAL_MS, say_it_carries_on, NULL);
    note(reading.met, reading.over);
    if (allowed_ms && reading.cpu_ms >= allowed_ms)
        session_kill(EXIT_REASON_CPU_TIME);
    else if (!reading.over)
        loop_after(WATCH_MS, look, NULL);
}

bool limits_take_report(Message *report, Message *reply, Error *error) {
    ExitReason met = wire_get_number(report, 1) ? EXIT_REASON_FILES : EXIT_REASON_DISK;
    bool must_end = wire_get_number(report, 1);
    if (!wire_finish(report, error))
        return false;
    note(met, must_end);
    return true;
}

bool limits_tell(InsideCall *call, Message *request, Error *error) {
    if (!wire_finish(request, error))
        return false;
    Reading reading = meter_read(&supervisor.plan.limits);
    AUTO_MESSAGE Message reply = {0};
    wire_put_number(&reply, reading.kills);
    wire_put_number(&reply, reading.refused_forks);
    wire_put_number(&reply, supervisor.policy.limits.grace.number);
    wire_put_number(&reply, setting_or_default(&supervisor.policy.limits.output, POLICY_USUAL_OUTPUT));
    inside_reply(call, &reply, NULL);
    return true;
}

static void run_out_of_time(void *context) {
    session_stop(EXIT_REASON_TIME);
}

static void lose_lease(void *context) {
    session_stop(EXIT_REASON_LEASE);
}

static bool has_lease(void) {
    return supervisor.launch.detached && supervisor.policy.limits.lease.present;
}

bool limits_renew_lease(Message *request, Message *reply, Error *error) {
    if (!wire_finish(request, error))
        return false;
    if (!has_lease())
        return error_set(error, "the session is not detached, so it has no lease");
    if (supervisor.outcome.reason != EXIT_REASON_EXITED)
        return error_set(error, "the session is already ending");
    loop_after((int64_t)supervisor.policy.limits.lease.number, lose_lease, NULL);
    wire_put_number(reply, supervisor.policy.limits.lease.number);
    return true;
}

void limits_watch(void) {
    if (supervisor.policy.limits.time.present)
        loop_after((int64_t)supervisor.policy.limits.time.number, run_out_of_time, NULL);
    if (has_lease())
        loop_after((int64_t)supervisor.policy.limits.lease.number, lose_lease, NULL);
    if (supervisor.plan.limits.most[LIMIT_CPU_TIME] || supervisor.policy.limits.memory.present)
        loop_after(WATCH_MS, look, NULL);
}

static void raise_figure(json_t *usage, const char *name, uint64_t figure) {
    if ((json_int_t)figure > json_integer_at(usage, name))
        json_object_set_new(usage, name, json_integer((json_int_t)figure));
}

json_t *limits_settle(json_t *usage) {
    Reading reading = meter_read(&supervisor.plan.limits);
    note(reading.met, false);
    ExitReason *ending = &supervisor.outcome.reason;
    // Short of memory, the kernel may have killed the guest itself.
    if (*ending == EXIT_REASON_EXITED || (*ending == EXIT_REASON_FAILED && first_met == EXIT_REASON_MEMORY))
        *ending = first_met;
    else if (first_met != EXIT_REASON_EXITED && first_met != *ending)
        supervisor_notice("before it ended, %s", exit_reasons[first_met].explanation);
    usage = usage ? usage : json_object();
    raise_figure(usage, "cpu_ms", reading.cpu_ms);
    raise_figure(usage, "peak_memory", reading.peak_memory);
    raise_figure(usage, "peak_processes", reading.peak_processes);
    return usage;
}
