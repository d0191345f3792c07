#include "helper/supervisor/limits.h"

#include "helper/supervisor/meter.h"
#include "lib/base/loop.h"

enum {
    WATCH_MS = 100,
    SURVIVAL_MS = 1000,      // a session that a limit has ended is gone by then
    MIN_MEMORY = 4 << 20,    // the guest alone needs some
    MAX_PROCESSES = 4 << 20, // as many as Linux can number
};

// The first limit that was met and did not end the session, or EXIT_REASON_EXITED.
static ExitReason first_met;

static uint64_t memory_limit(const Setting *asked) {
    if (meter_has_default(LIMIT_MEMORY))
        return setting_or_default(asked, policy_default_memory());
    return asked->number;
}

// The policy's number leaves out the guest. The kernel counts it, and so does POLICY_DEFAULT_PROCESSES.
static uint64_t process_limit(const Setting *asked) {
    uint64_t without_guest = asked->number;
    if (meter_has_default(LIMIT_PROCESSES))
        without_guest = setting_or_default(asked, POLICY_DEFAULT_PROCESSES - 1);
    else if (!asked->present)
        return 0;
    return without_guest < MAX_PROCESSES ? without_guest + 1 : MAX_PROCESSES;
}

bool limits_accept(Error *error) {
    const Policy *policy = &supervisor.policy;
    const Setting *memory = &policy->limits.memory;
    if (memory->present && memory->number < MIN_MEMORY)
        return error_set(error, "limits.memory (%s) is too small to start anything; give at least 4M, with its unit",
                         memory->layer.name);
    if (!meter_accept(error))
        return false;
    Limits limits = {{
        [LIMIT_MEMORY] = memory_limit(memory),
        [LIMIT_PROCESSES] = process_limit(&policy->limits.processes),
        [LIMIT_CPUS] = policy->limits.cpus.number,
        [LIMIT_CPU_TIME] = policy->limits.cpu_time.number,
        [LIMIT_DISK] = policy->limits.disk.number,
        [LIMIT_FILES] = policy->limits.files.number,
    }};
    supervisor.plan.limits = limits;
    supervisor.launch.limits = limits;
    return true;
}

// Returns whether this was the first limit to be met.
static bool remember_if_first(ExitReason met) {
    if (met == EXIT_REASON_EXITED || first_met != EXIT_REASON_EXITED)
        return false;
    first_met = met;
    return true;
}

static void say_it_carries_on(void *context) {
    supervisor_notice("%s; it carries on", exit_reasons[first_met].explanation);
}

static void check_usage(void *context) {
    const Limits *limits = &supervisor.plan.limits;
    Reading reading = meter_read(limits);
    if (reading.must_end) {
        session_kill(reading.met);
        return;
    }
    if (remember_if_first(reading.met))
        loop_after(SURVIVAL_MS, say_it_carries_on, NULL);
    uint64_t max_cpu_ms = limits->max[LIMIT_CPU_TIME];
    if (max_cpu_ms && reading.cpu_ms >= max_cpu_ms) {
        session_kill(EXIT_REASON_CPU_TIME);
        return;
    }
    loop_after(WATCH_MS, check_usage, NULL);
}

bool limits_take_report(Message *report, Message *reply, Error *error) {
    bool is_of_files = wire_get_number(report, 1);
    bool must_end = wire_get_number(report, 1);
    if (!wire_finish(report, error))
        return false;
    ExitReason met = is_of_files ? EXIT_REASON_FILES : EXIT_REASON_DISK;
    if (must_end)
        session_kill(met);
    else
        remember_if_first(met);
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
    wire_put_number(&reply, setting_or_default(&supervisor.policy.limits.output, POLICY_DEFAULT_OUTPUT));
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
    if (session_is_ending())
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
    if (supervisor.plan.limits.max[LIMIT_CPU_TIME] || supervisor.policy.limits.memory.present)
        loop_after(WATCH_MS, check_usage, NULL);
}

static void raise_figure(json_t *usage, const char *name, uint64_t figure) {
    if ((json_int_t)figure > json_integer_at(usage, name))
        json_object_set_new(usage, name, json_integer((json_int_t)figure));
}

static void choose_exit_reason(void) {
    if (first_met == EXIT_REASON_EXITED)
        return;
    ExitReason reason = supervisor.outcome.reason;
    // When memory runs out the kernel may kill the guest itself, which looks like a failure of the sandbox.
    bool guest_was_killed = reason == EXIT_REASON_FAILED && first_met == EXIT_REASON_MEMORY;
    if (reason == EXIT_REASON_EXITED || guest_was_killed)
        supervisor.outcome.reason = first_met;
    else if (reason != first_met)
        supervisor_notice("before it ended, %s", exit_reasons[first_met].explanation);
}

json_t *limits_finish(json_t *usage) {
    Reading reading = meter_read(&supervisor.plan.limits);
    remember_if_first(reading.met);
    choose_exit_reason();
    if (!usage)
        usage = json_object();
    raise_figure(usage, "cpu_ms", reading.cpu_ms);
    raise_figure(usage, "peak_memory", reading.peak_memory);
    raise_figure(usage, "peak_processes", reading.peak_processes);
    return usage;
}
